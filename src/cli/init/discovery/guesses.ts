import { type TableName, wordsOf } from "../../../table/names.js";
import type { Field } from "../../../table/types.js";

// Guesses from column names and types. Keys and relationships are then tested against the data. Whether a column can
// be summed cannot be tested, so a doubtful one is left out.

const set = (words: string) => new Set(words.split(" "));

const ID_WORDS = set("id identifier key uuid guid pk sk fk code cd number no nr nbr num ref");
const LAYER_WORDS = set("dim dimension fct fact stg raw tbl master mstr mst lookup lkp");
const IRREGULAR = new Map([
  ["people", "person"],
  ["children", "child"],
]);
const NOT_MONEY = set(
  "quantity qty units count cnt duration seconds minutes hours distance bytes clicks views impressions",
);
const ADDITIVE = set(
  `${[...NOT_MONEY].join(" ")} amount amt total subtotal sum revenue sales profit income spend cost costs fee fees ` +
    "fare tip tips freight refund refunds paid",
);
/** Whatever follows one of these is a quantity, as in `total_tax`. */
const QUANTIFIERS = set("amount amt total subtotal sum quantity qty count cnt");
/** These may follow a quantity's name, as in `units_sold`. */
const QUALIFIERS = set("net gross local cents micros ms sec secs km miles sold ordered shipped returned billed value");
const CURRENCY_CODES = set("usd eur gbp jpy cny chf cad aud nzd inr brl mxn sek nok dkk pln sgd hkd krw zar");
const NAMES_A_THING = set("ids keys reference idx seq sequence serial by");
const NEVER_SUMMED = set(
  "rate ratio pct percent percentage share fraction factor margin price prices per unit avg average mean median min " +
    "max score rank index level limit threshold balance running cumulative ytd mtd year quarter month week day hour " +
    "date time timestamp epoch at type status flag is has version zip rep region channel",
);
/** Whole numbers that say how much or when, and so refer to nothing. */
const QUANTITIES = set(
  `${[...ADDITIVE].join(" ")} price prices rate ratio pct percent percentage score rating stars rank age size weight height ` +
    "width length balance salary points days year month week day hour minute priority level version",
);
/** A table with such a name records a balance at each date, so its rows must not be summed. */
const LEVEL_TABLES = set("inventory inventories stock stocks snapshot snapshots balance balances");
const NOT_THE_EVENT = set(
  "updated modified deleted loaded ingested inserted synced etl birth dob expires expiry end ended due to until last",
);
const TIME_KINDS = set("date timestamp timestamptz timestamp_ns timestamptz_ns");

/** What one row might be called, in one word: `orderitem` for `fct_order_items`. */
const entitiesOf = remembering(({ parts }: TableName): string[] => {
  const words = wordsOf(parts.at(-1) ?? "").filter((word) => !LAYER_WORDS.has(word));
  const name = words.join("");
  const forms = [name, name.replace(/s$/, ""), name.replace(/es$/, ""), name.replace(/ies$/, "y"), IRREGULAR.get(name)];
  return forms.filter((form): form is string => Boolean(form));
});

/** `cust` and `cstmr` for `crm_customers`. */
const shortNamesOf = remembering(({ parts }: TableName): Set<string> => {
  const last = wordsOf(parts.at(-1) ?? "").findLast((word) => !LAYER_WORDS.has(word)) ?? "";
  const forms = entitiesOf({ name: last, parts: [last] }).flatMap((form) => [
    form.replace(/\B[aeiou]/g, ""),
    ...Array.from(form, (_, at) => form.slice(0, at + 1)),
  ]);
  return new Set(forms.filter(({ length }) => length > 2));
});

/** Columns can be joined only within a family. Undefined for a type that makes no key. */
export function keyFamily({ type }: Field): string | undefined {
  if (type.kind === "int" || type.kind === "long" || (type.kind === "decimal" && type.scale === 0)) return "integer";
  return type.kind === "string" || type.kind === "uuid" ? type.kind : undefined;
}

export const isTime = ({ type }: Field): boolean => TIME_KINDS.has(type.kind);

export function isQuantity(field: Field): boolean {
  return !isTime(field) && field.type.kind !== "string" && QUANTITIES.has(factsOf(field).words.at(-1) ?? "");
}

/** Each column is compared with every key in the lake, so what its name says is worked out once. */
const factsOf = remembering((field: Field) => {
  const words = wordsOf(field.name);
  // Without a table's initials, as in `o_custkey`.
  const bare = wordsOf(field.name.replace(/^[a-z]{1,2}_(?=.{4})/i, "")).join("");
  const endings = words.map((_, index) => words.slice(index).join(""));
  // What it may be the id of, the longest first.
  const stems = endings.flatMap((ending) =>
    [...ID_WORDS].flatMap((word) => (ending.endsWith(word) && ending !== word ? ending.slice(0, -word.length) : [])),
  );
  const isMeaningless = ID_WORDS.has(bare) || /^(\p{L}|col|column|fld|field|attr|var|val)?\d*$/u.test(bare);
  return { words, bare, stems, isMeaningless };
});

export function remembering<Key extends object, Value>(work: (key: Key) => Value): (key: Key) => Value {
  const known = new WeakMap<Key, Value>();
  return (key) => {
    const value = known.get(key) ?? work(key);
    known.set(key, value);
    return value;
  };
}

export const nameOf = (field: Field): string => factsOf(field).bare;

/** Whether two columns bear one name that means something, as `id` and `c7` do not. */
export const sharesName = (a: Field, b: Field): boolean => nameOf(a) === nameOf(b) && !factsOf(a).isMeaningless;

export function isIdLike(field: Field): boolean {
  const last = wordsOf(field.name).at(-1) ?? "";
  return keyFamily(field) !== undefined && (ID_WORDS.has(last) || /^sku$|key$/.test(last));
}

/** Whether the column's name ends in the table's and a word for an id, as `billing_customer_id` does for `customers`. */
export function namesTable(field: Field, table: TableName): boolean {
  return entitiesOf(table).some((entity) => factsOf(field).stems.includes(entity));
}

/** The likeliest first. A leading id counts too, unless it is another table's. */
export function keyCandidates(table: TableName, fields: readonly Field[], lake: readonly TableName[]): Field[] {
  const usable = fields.filter(keyFamily);
  const own = (field: Field, suffixes: readonly string[]) =>
    ["", ...entitiesOf(table)].some((entity) =>
      suffixes.some((suffix) => [wordsOf(field.name).join(""), nameOf(field)].includes(entity + suffix)),
    );
  const leading = fields.slice(0, 1).filter((field) => isIdLike(field) && !lake.some((t) => namesTable(field, t)));
  const ids = usable.filter((field) => own(field, ["id"]));
  return [...new Set([...ids, ...usable.filter((field) => own(field, [...ID_WORDS])), ...leading])];
}

/** The evidence of a column that is only called the same as a key. */
export const SAME_NAME = 1;

/**
 * How strongly names say that a column refers to another table's unique column, from 0. The longer name wins, so
 * `order_item_id` means `order_items` and not `items`.
 */
export function nameEvidence(field: Field, from: TableName, to: TableName, key: Field, isKey: boolean): number {
  const { bare, stems } = factsOf(field);
  const [stem = ""] = stems;
  const entities = entitiesOf(to);
  const isSame = sharesName(field, key) && !isQuantity(field);
  // `orders.order_id` is its own table's, whatever other table is called the same.
  if ((!isKey && !isSame) || entitiesOf(from).includes(stem)) return 0;
  // A number called `orders` counts them, and small counts would match any table whose ids start at 1.
  const counts = keyFamily(field) === "integer" && /[^su]s$/.test(bare);
  const whole = entities.find((entity) => stems.includes(entity) || (entity === bare && !counts));
  if (whole) return 2 + whole.length + (isSame ? 0.5 : 0);
  if (!entitiesOf(from).some((own) => stems.includes(own)) && stems.some((each) => shortNamesOf(to).has(each)))
    return isSame ? 2 : 0.5;
  return isSame && isKey ? SAME_NAME : 0;
}

export function mayReferToOwnTable(field: Field, key: Field): boolean {
  const [first = ""] = factsOf(field).words;
  return ["parent", "manager"].includes(first) && isIdLike(field) && keyFamily(field) === keyFamily(key);
}

/** A row's event time: the partition column, or else the first time column that is not about loading or updating. */
export function timeField(fields: readonly Field[], partitionedBy: ReadonlySet<number>): Field | undefined {
  const times = fields.filter(
    ({ name, type }) =>
      TIME_KINDS.has(type.kind) && !name.startsWith("_") && !wordsOf(name).some((word) => NOT_THE_EVENT.has(word)),
  );
  return times.find(({ id }) => partitionedBy.has(id)) ?? times[0];
}

export function measures({ parts }: TableName, fields: readonly Field[]): Field[] {
  if (wordsOf(parts.at(-1) ?? "").some((word) => LEVEL_TABLES.has(word))) return [];
  const hasPrices = fields.some(({ name }) => wordsOf(name).includes("price"));
  return fields.filter(({ name, type }) => {
    const words = wordsOf(name);
    if (!["int", "long", "float", "double", "decimal"].includes(type.kind)) return false;
    if (words.some((word) => NEVER_SUMMED.has(word) || ID_WORDS.has(word) || NAMES_A_THING.has(word))) return false;
    // A name ends in what it is: `sales_amount` is an amount, and `sales_person` is a person.
    const head = words.findLast((word) => !QUALIFIERS.has(word) && !CURRENCY_CODES.has(word)) ?? "";
    const isQuantified = QUANTIFIERS.has(words[0] ?? "") && !/id$/.test(head.replace(/paid$/, ""));
    // In a table that has a price, a cost is likely per unit, and so must not be summed.
    return isQuantified || (ADDITIVE.has(head) && !(hasPrices && head === "cost"));
  });
}

/** A column that says which currency a row's amounts are in. */
export function isCurrency({ name, type }: Field): boolean {
  const words = wordsOf(name);
  const isNumber = ["float", "double"].includes(type.kind) || (type.kind === "decimal" && type.scale > 0);
  return (
    (!isNumber || ID_WORDS.has(words.at(-1) ?? "")) &&
    words.some((word) => /currenc(y|ies)|^(ccy|curr|cur|crncy|waers)$/.test(word))
  );
}

/** A measure that may be money, and whose name does not fix its currency. */
export function isInRowCurrency({ name }: Field): boolean {
  return !wordsOf(name).some((word) => NOT_MONEY.has(word) || CURRENCY_CODES.has(word));
}
