// Lists the tools and runs queries as an agent framework would, with no model, and prints what a model would be given.
// Usage: agent-sdks.mjs PACKAGES_FOLDER openai|ai URL SQL...     with the API key in API_KEY
import { createRequire } from "node:module";
import { join } from "node:path";

const [folder, sdk, url, ...queries] = process.argv.slice(2);
const require = createRequire(join(folder, "package.json"));
const headers = { authorization: `Bearer ${process.env.API_KEY}` };

const SDKS = {
  async openai() {
    const { getAllMcpTools, MCPServerStreamableHttp, RunContext, setTracingDisabled } = require("@openai/agents-core");
    setTracingDisabled(true);
    const server = new MCPServerStreamableHttp({ url, requestInit: { headers }, clientSessionTimeoutSeconds: 50 });
    await server.connect();
    const tools = await getAllMcpTools([server]);
    // It writes a hyphen in a name as an underscore.
    const runSql = tools.find(({ name }) => name === "run_sql");
    const run = (sql) => runSql.invoke(new RunContext(), JSON.stringify({ sql }));
    return { tools, run, close: () => server.close() };
  },
  async ai() {
    const client = await require("@ai-sdk/mcp").createMCPClient({ transport: { type: "http", url, headers } });
    const tools = await client.tools();
    const { execute, toModelOutput } = tools["run-sql"];
    const run = async (sql) => toModelOutput({ output: await execute({ sql }, { toolCallId: "1", messages: [] }) });
    return { tools: Object.values(tools), run, close: () => client.close() };
  },
};

const { tools, run, close } = await SDKS[sdk]();
const answers = await Promise.all(queries.map(async (sql) => JSON.stringify(await run(sql))));
console.log(JSON.stringify({ tools: tools.length, answers }));
await close();
