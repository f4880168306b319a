import { mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { configFrom, loadConfig } from "../../src/config/load.js";
import { temporaryFolder } from "../support/warehouse.js";
import { LAKE, load, mistakes } from "./config-file.js";

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

describe("defaults and paths", () => {
  test("catalogs alone give the documented defaults", () => {
    const config = load(LAKE);
    expect(config.limits).toEqual({
      defaultRows: 100,
      maxRows: 10_000,
      maxResultBytes: 40e3,
      maxExportBytes: 5e9,
      maxScanBytes: 50e9,
      timeoutMs: 45_000,
      memoryBytes: 2e9,
      concurrency: 4,
    });
    expect(config).toMatchObject({ timeZone: "UTC", cache: { maxBytes: 10e9 }, exports: { keepMs: 3_600_000 } });
    expect([config.access, config.http, config.semanticModels]).toEqual([undefined, undefined, undefined]);
    expect([config.cache.path, config.audit.path, config.exports.path].every(isAbsolute)).toBe(true);
  });

  test("a relative path starts at the file's folder, and ~ at the home folder", () => {
    const folder = temporaryFolder();
    expect(load(`${LAKE}audit: { path: ~/audit.jsonl }`, folder)).toMatchObject({
      catalogs: [{ name: "lake", warehouse: join(folder, "warehouse") }],
      audit: { path: join(homedir(), "audit.jsonl") },
    });
  });

  test("models beside a file are found, and named ones must exist", () => {
    const folder = temporaryFolder();
    mkdirSync(join(folder, "semantic-models"));
    expect(load(LAKE, folder)).toMatchObject({ semanticModels: join(folder, "semantic-models"), contracts: undefined });
    expect(mistakes(`${LAKE}contracts: ./gone`)).toMatch(/^2: contracts .*does not exist/);
  });

  test("a low max-rows lowers the default page, but cannot contradict one that is set", () => {
    expect(load(`${LAKE}limits: { max-rows: 5 }`).limits.defaultRows).toBe(5);
    expect(mistakes(`${LAKE}limits: { max-rows: 5, default-rows: 6 }`)).toContain("cannot be above max-rows");
  });
});

describe("values", () => {
  test.each([
    ["40KB", 40_000],
    ["1.5GiB", 1_610_612_736],
    ["10 mb", 10_000_000],
    ["512", 512],
  ])("the size %s is %d bytes", (size, bytes) => {
    expect(load(`${LAKE}limits: { max-scan: ${size} }`).limits.maxScanBytes).toBe(bytes);
  });

  test.each([
    ["500ms", 500],
    ["1.5 s", 1500],
    ["2m", 120_000],
    ["1h", 3_600_000],
  ])("the duration %s is %d ms", (duration, ms) => {
    expect(load(`${LAKE}limits: { timeout: ${duration} }`).limits.timeoutMs).toBe(ms);
  });

  test.each(["timeout: 45", "timeout: 0s", "timeout: 30d", "memory: -1GB", "memory: lots", "max-rows: 1.5"])(
    "%s is refused",
    (limit) => expect(mistakes(`${LAKE}limits:\n  ${limit}`)).toMatch(/^3: limits\.\S+ must be/),
  );

  test("a time zone is checked, and keeps its name", () => {
    expect(load(`${LAKE}time-zone: europe/paris`).timeZone).toBe("Europe/Paris");
    expect(load(`${LAKE}time-zone: Asia/Kolkata`).timeZone).toBe("Asia/Kolkata");
    expect(mistakes(`${LAKE}time-zone: Europe/Pariss`)).toContain('Did you mean "Europe/Paris"?');
  });
});

describe("the environment", () => {
  test("a variable gives text, a number or part of a value", () => {
    vi.stubEnv("N", "7");
    const config = load(`${LAKE}secret: a\${N}$\${N}\nlimits:\n  max-rows: \${N}\n  timeout: \${N}s`);
    expect(config).toMatchObject({ secret: `a7\${N}`, limits: { maxRows: 7, timeoutMs: 7000 } });
  });

  test("what a variable holds is never read as YAML or as another variable", () => {
    const value = `x"\naccess: { grants: [] } # \${HOME} $&`;
    vi.stubEnv("S", value);
    expect(load(`${LAKE}secret: \${S} # \${IN_A_COMMENT}`)).toMatchObject({ secret: value, access: undefined });
  });

  test("an unset variable is one mistake, at its line", () => {
    expect(mistakes(`${LAKE}limits:\n  timeout: \${NOT_SET}`)).toBe(
      "3: limits.timeout needs the environment variable NOT_SET, which is not set.",
    );
  });
});

describe("mistakes", () => {
  test("all are told at once", () => {
    const text = "catalogs:\n  lake:\n    type: folder\n    warehose: .\nlimit: {}\naccess:\n  grants:\n";
    expect(mistakes(`${text}    - { role: a, on: lak.sales, privilege: raed }`).split("\n")).toEqual([
      '4: catalogs.lake.warehose is an unknown key. Did you mean "warehouse"?',
      '5: limit is an unknown key. Did you mean "limits"?',
      expect.stringMatching(/^8: access.grants\[0\].on .*Did you mean "lake"\?$/),
      '8: access.grants[0].privilege must be read or describe. Did you mean "read"?',
    ]);
  });

  test.each([
    ["", /^1: catalogs must name a catalog/],
    ["- a", /^1: the file must be a mapping/],
    [`${LAKE}version: 2\nnew-key: 1`, /^2: version must be 1[^\n]*$/],
    ["catalogs: { lake: { type: foldr } }", /^1: catalogs.lake.type .*Did you mean "folder"\?$/],
    ["catalogs: { lake: { warehouse: . } }", /^1: catalogs.lake.type is required\.$/],
    ["catalogs: { lake: ./warehouse }", /^1: catalogs.lake must be a mapping/],
    ["catalogs: { lake: { type: folder, warehouse: hdfs://b } }", /must be a local path or s3/],
    ["catalogs: { lake: { type: folder, warehouse: ., adls.sas-tokn: x } }", /Did you mean "adls.sas-token"/],
    ["catalogs: { lake: { type: folder, warehouse: 'abfss://c@a.dfs.core.windows.net/w?sig=x' } }", /not hold a SAS/],
    ["catalogs: { lake: { type: folder, warehouse: ., s3.endpont: x } }", /Did you mean "s3.endpoint"/],
    ["catalogs:\n  a: &a { type: folder, warehouse: . }\n  A: *a", /^3: .*only in letter case/],
    [`${LAKE}http: { auth: [] }`, /^2: http.auth must be/],
    [`${LAKE}http: { auth: [none, api-key] }`, /cannot combine/],
    [`${LAKE}http: { auth: api-key, client-id: lake }`, /client-id needs oidc/],
    [`${LAKE}http: { auth: api-key, client-secret: s }`, /client-secret needs "client-id"/],
    [`${LAKE}http: { auth: oidc }`, /needs "issuer"/],
  ])("%j is refused with its cause", (text, cause) => {
    expect(mistakes(text)).toMatch(cause);
  });

  test.each([
    "secret: [hunter2]",
    'secret: "hunter2',
    'secret: "\\hunter2"',
    "secret: !hunter2",
    "secret: *hunter2",
    "secret: |hunter2",
    "secret: a: hunter2",
    `secret: \${hunter2`,
    "secrt: hunter2",
    "alerts: { webhook: hunter2 }",
    "alerts: { webhook:hunter2 }",
    "access: { principals: { ana: { api-key-sha256: hunter2 } } }",
  ])("the refusal of `%s` does not repeat the secret", (line) => {
    expect(mistakes(LAKE + line)).not.toContain("unter2");
  });
});

describe("catalogs and services", () => {
  test("the first catalog stays first even when another's name is a number", () => {
    const { catalogs } = load("catalogs:\n  b: &b { type: folder, warehouse: . }\n  2024: *b");
    expect(catalogs.map(({ name }) => name)).toEqual(["b", "2024"]);
  });

  test("a REST block keeps Iceberg's property names", () => {
    const properties = { credential: "a:b", "header.X-Realm": "r", "s3.connect-timeout": "5" };
    const prod = { type: "rest", uri: "https://a.example", "rest.sigv4-enabled": true, ...properties };
    expect(configFrom({ catalogs: { prod } }, ".").catalogs).toEqual([
      {
        name: "prod",
        type: "rest",
        uri: "https://a.example",
        identity: "shared",
        accessDelegation: "vended-credentials",
        allowPaths: [],
        properties: { ...properties, "rest.sigv4-enabled": "true" },
      },
    ]);
  });

  test("http and trino are read", () => {
    const http = "http: { public-url: https://a.example/mcp, auth: none, claims: { attributes: { tenant: org } } }";
    expect(
      load(`${LAKE}${http}\ntrino: { uri: "http://t.example", catalogs: { LAKE: ice }, above: 1MB }`),
    ).toMatchObject({
      http: { auth: [], audience: "https://a.example/mcp", claims: { attributes: new Map([["tenant", "org"]]) } },
      trino: { catalogs: new Map([["lake", "ice"]]), aboveBytes: 1e6 },
    });
  });
});

describe("sources", () => {
  test.each([
    [{ warehouse: `w\${X}` }, { type: "folder", warehouse: resolve(`w\${X}`) }],
    [{ warehouse: "s3a://bucket/lake/" }, { type: "folder", warehouse: "s3://bucket/lake" }],
    [{ catalog: "https://a.example/api" }, { type: "rest", uri: "https://a.example/api" }],
    [{ catalog: "sqlite:///c.db" }, { database: { kind: "sqlite", path: resolve("c.db") } }],
    [{ catalog: "sqlite:////c.db" }, { database: { kind: "sqlite", path: resolve("/c.db") } }],
    [{ catalog: "postgresql+psycopg2://h/d" }, { database: { kind: "postgresql", uri: "postgresql://h/d" } }],
  ])("%j makes one catalog named lake", (source, catalog) => {
    expect(loadConfig(source).catalogs).toMatchObject([{ name: "lake", ...catalog }]);
  });

  test.each(["catalog.db", "s3://bucket/lake", "mysql://h/db"])("--catalog %s is told every form", (catalog) => {
    expect(() => loadConfig({ catalog })).toThrow(/sqlite:.*postgresql:.*--warehouse/);
  });

  test("two sources are refused", () => {
    expect(() => loadConfig({ warehouse: ".", demo: true })).toThrow("--warehouse and --demo");
  });

  test("a missing file is named", () => {
    expect(() => loadConfig({ config: join(temporaryFolder(), "x.yaml") })).toThrow("x.yaml: there is no such file");
  });

  test("with no source, the working folder's file is read, or the error says what to do", () => {
    const folder = temporaryFolder();
    vi.spyOn(process, "cwd").mockReturnValue(folder);
    expect(() => loadConfig({ demo: false })).toThrow(/--warehouse DIR.*--demo/);
    writeFileSync(join(folder, "lakehouse.yaml"), LAKE);
    expect(loadConfig({}).file).toBe(join(folder, "lakehouse.yaml"));
  });
});
