#!/usr/bin/env node
import { Command, Option } from "commander";
import { LakehouseError, messageOf } from "../errors.js";
import { PACKAGE } from "../package-info.js";
import { didYouMean, nearest } from "../suggest.js";
import type { InitOptions } from "./init.js";
import type { LakeFlags } from "./lake.js";
import { fail, ignoreClosedPipes } from "./output.js";
import type { UsageOptions } from "./usage.js";

// Each command is imported when it runs, so that none pays for another's dependencies.

const program = new Command(PACKAGE.name)
  .description("An MCP server that answers questions from Apache Iceberg and Delta Lake tables.")
  .version(PACKAGE.version)
  .option("--config <file>", "the lake's settings (default: ./lakehouse.yaml)")
  .option("--warehouse <dir>", "a folder of Iceberg or Delta tables, local or in S3, Azure or GCS")
  .option("--catalog <uri>", "a REST, thrift:, sqlite: or postgresql: catalog")
  .option("--demo", "the sample lake")
  .option("--as <principal>", "the caller to act as; this is not authentication")
  .configureHelp({ showGlobalOptions: true })
  .helpCommand(true);

const flags = () => program.opts<LakeFlags>();

program
  .command("serve", { isDefault: true })
  .description("serve MCP over stdio or HTTP, or Arrow Flight SQL (the default command)")
  .option("--http <[host:]port>", "serve Streamable HTTP at /mcp (default host: 127.0.0.1)")
  .option("--flight <[host:]port>", "serve Arrow Flight SQL, alone or beside --http")
  .allowExcessArguments()
  .action(async (options: { http?: string; flight?: string }, { args: [stray] }: Command) => {
    // Being the default, it receives every misspelt command.
    if (stray !== undefined) {
      const commands = program.commands.map((command) => command.name());
      throw new Error(`There is no command "${stray}".${didYouMean(nearest(stray, commands, 1))} See --help.`);
    }
    await (await import("./serve.js")).serve(flags(), options);
  });

program
  .command("call")
  .description("run one tool and print its answer")
  .argument("<tool>", "such as list-tables")
  .argument("[json]", "its arguments, as a JSON object", "{}")
  .option("--json", "print the structured result")
  .option("--output <file>", "save chart's picture, as PNG")
  .action(async (tool: string, args: string, options: { json?: boolean; output?: string }) => {
    await (await import("./call.js")).call(flags(), tool, args, options);
  });

program
  .command("sql")
  .description("run one query; short for call run-sql")
  .argument("<query>", "in DuckDB's dialect")
  .allowUnknownOption() // a query that starts with a comment looks like one
  .option("--json", "print the structured result")
  .action(async (query: string, options: { json?: boolean }) => {
    await (await import("./sql.js")).sql(flags(), query, options);
  });

program
  .command("init")
  .description("draft lakehouse.yaml, a semantic model, contracts and policies from a catalog; never overwrites")
  .argument("[folder]", "where to write them", ".")
  .option("--pyiceberg <name>", "take this catalog from .pyiceberg.yaml")
  .option("--namespace <name>", "only its tables; may be repeated", (name, all: string[] = []) => [...all, name])
  .option(
    "--exclude <pattern>",
    "leave out these tables, as in 'tmp_*'; may be repeated",
    (text, all: string[] = []) => [...all, text],
  )
  .option("--dbt-manifest <file>", "take descriptions, relationships and lineage from dbt's manifest.json")
  .option("--max-tables <count>", "the most tables to draft", "100")
  .action(async (folder: string, options: InitOptions) => {
    await (await import("./init.js")).init(flags(), folder, options);
  });

program
  .command("client-config")
  .description("print the config that connects an MCP client to this lake")
  .argument("[client]", "claude-desktop, claude-code, cursor, vscode or chatgpt")
  .action(async (client: string | undefined) => {
    (await import("./client-config/command.js")).printClientConfig(flags(), client);
  });

program
  .command("check")
  .description(
    "test the config, catalogs, storage, policies, models and their tests, wiki and contracts; exit 1 on a failure",
  )
  .option("--ref <name>", "judge this branch, on every table that has it, before it is published")
  .addOption(
    new Option("--against <file>", "list the numbers and rights that differ from an older config's").conflicts("ref"),
  )
  .option("--json", "print the findings as JSON")
  .action(async (options: { ref?: string; against?: string; json?: boolean }) => {
    if (options.against === undefined) await (await import("./check.js")).check(flags(), options);
    else await (await import("./check/against.js")).checkAgainst(flags(), options.against, options.json);
  });

program
  .command("access")
  .description("show who sees which tables, under which filters and masks, and the personal columns with no mask")
  .option("--no-sample", "judge columns by name and comment alone, and read no rows")
  .option("--json", "print it as JSON")
  .action(async (options: { json?: boolean; sample: boolean }) => {
    await (await import("./access.js")).access(flags(), options);
  });

program
  .command("usage")
  .description(
    "show callers' feedback, failures, empty searches, the most used tables and metrics, and missing metrics",
  )
  .argument("[files...]", "audit logs to read in place of audit.path, such as rotated ones")
  .option("--since <time>", "an ISO date or time, or the like of '7 days ago'")
  .option("--sql <query>", "run this over the records, as the table audit")
  .option("--json", "print it as JSON")
  .action(async (files: string[], options: UsageOptions) => {
    await (await import("./usage.js")).usage(flags(), files, options);
  });

program
  .command("release")
  .description(
    "free a renamed, moved or linked table from the policies and contracts of its other names, or from lost tags",
  )
  .argument("<table>", "by the name that it has now")
  .action(async (table: string) => {
    await (await import("./release.js")).release(flags(), table);
  });

program
  .command("demo")
  .description("ask the sample lake a few questions, then print the config for your MCP client")
  .action(async () => {
    await (await import("./demo.js")).demo(flags());
  });

const model = program.command("model").description("convert semantic models");

model
  .command("import")
  .description("convert a dbt, Cube, Boring Semantic Layer or SML model, and list what could not be carried over")
  .argument("<file>", "a semantic_manifest.json, a YAML file, or a project's folder")
  .option("--namespace <name>", "where the tables live, such as lake.sales")
  .option("--dialect <name>", "the warehouse that its SQL was written for, such as trino")
  .option("--output <file>", "write to a new file in place of stdout")
  .action(async (file: string, options: { namespace?: string; dialect?: string; output?: string }) => {
    await (await import("./model.js")).modelImport(file, options);
  });

model
  .command("export")
  .description("print the lake's semantic model as strict Apache Ossie, and list what could not be carried over")
  .option("--output <file>", "write to a new file in place of stdout")
  .action(async (options: { output?: string }) => {
    await (await import("./model.js")).modelExport(flags(), options);
  });

program
  .command("key")
  .description("manage API keys for serve --http")
  .command("create")
  .description("print a new API key once, and the hash to put in the config")
  .argument("<principal>", "the caller that the key will name")
  .option("--json", "print the key and its hash as JSON")
  .action(async (principal: string, options: { json?: boolean }) => {
    (await import("./key.js")).createKey(principal, options);
  });

ignoreClosedPipes();
await program.parseAsync().catch((error) => {
  fail(error instanceof LakehouseError ? error.message : `error: ${messageOf(error)}`);
});
