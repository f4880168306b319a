import { isIP } from "node:net";
import { wordsOf } from "../table/names.js";
import type { DataType } from "../table/types.js";

// These are guesses, for an owner to review. They protect nothing until a policy names the column.

export type PersonalKind =
  | "email"
  | "phone"
  | "name"
  | "address"
  | "birth date"
  | "national id"
  | "card"
  | "bank account"
  | "ip address"
  | "secret"
  | "pay"
  | "sensitive";

export interface ColumnEvidence {
  readonly name: string;
  readonly type: DataType;
  /** The column's comment. */
  readonly doc?: string;
  /** The table's own name, which tells a customer's `name` from a product's. */
  readonly table?: string;
  /** A sample, as text. */
  readonly values?: readonly (string | null | undefined)[];
}

/** It holds no value, so it is safe to print. */
export interface PersonalColumn {
  readonly kind: PersonalKind;
  readonly by: "name" | "comment" | "values";
}

const PEOPLE =
  "(customer|cust|client|user|usr|employee|emp|staff|person|people|patient|member|contact|student|passenger|guest|" +
  "driver|holder|cardholder|recipient|applicant|candidate|subscriber|buyer|owner|manager|agent)s?";

const phrase = (alternatives: string) => new RegExp(`(?:^| )(?:${alternatives})(?: ?\\d)?(?= |$)`);

/** Over lower-case words with a space between them. The first match wins, so `email address` is no street address. */
const PHRASES: readonly (readonly [PersonalKind, RegExp])[] = [
  ["email", phrase("\\w*e ?mails?(?:addr(?:ess)?)?|eml|mail addr(?:ess)?")],
  ["ip address", phrase("ip(?: ?v[46])?|ip ?addr(?:ess)?|mac addr(?:ess)?|remote addr")],
  [
    "phone",
    phrase("(?:tele|cell|home|work)?phone(?:number|no)?|tel|phn|msisdn|fax|(?:mobile|cell) (?:no|num|number)|mobile$"),
  ],
  [
    "national id",
    phrase(
      "ssn|nino|cpf|aadhaar|passport|social (?:security|insurance)|national (?:id|insurance)|tax(?:payer)? id|drivers?(?: s)? licen[cs]e",
    ),
  ],
  ["card", phrase("(?:credit|debit|payment) ?card|(?:card|cc) ?(?:no|num|nbr|number)|cvv|cvc|pan$|^card$")],
  ["bank account", phrase("iban|bank (?:account|acct)|routing (?:no|number)|sort code")],
  ["birth date", phrase("dob|birth ?(?:date|day|dt)|(?:date|day) ?of ?birth|born on")],
  ["secret", phrase("password|passwd|pwd|secret|api key|(?:access|auth|refresh|session) token")],
  [
    "name",
    phrase(`(?:first|last|given|family|middle|maiden|full|sur|fore|nick|user|${PEOPLE}) ?(?:name|nm)|[fl] ?name`),
  ],
  ["address", phrase("address(?:es)?|addr|street|post(?:al)? ?code|zip(?: ?code)?")],
  ["pay", phrase("salary|salaries|wages?|(?:base|gross|net|annual|hourly) pay")],
  [
    "sensitive",
    phrase("pii|personal(?:ly)? (?:data|identifi\\w+)|diagnosis|ethnicity|religion|gender|sexual orientation"),
  ],
];

/** A name that ends so is about the thing and does not hold it, as `email_count` and `address_id` are. */
const ABOUT = phrase(
  "(?:id|key|sk|fk|count|cnt|type|kind|status|flag|verified|valid|sent|opened|opt in|opt out|consent|domain|provider|" +
    "brand|network|format|length|band|at|date|time|ts|rate|template|subject|campaign)$",
);
const NEGATED = /\b(?:no|not|non|without|never)\b/;

const TEXT: readonly DataType["kind"][] = ["string", "binary", "struct", "list", "map", "variant"];
const DIGITS = [...TEXT, "int", "long", "decimal"];
/** The types that can hold each kind. `emails` as a number counts them. */
const TYPES: Partial<Record<PersonalKind, readonly string[]>> = {
  email: TEXT,
  name: TEXT,
  address: TEXT,
  secret: TEXT,
  phone: DIGITS,
  card: DIGITS,
  "national id": DIGITS,
  "bank account": DIGITS,
  "ip address": DIGITS,
  "birth date": [...DIGITS, "date", "timestamp", "timestamptz"],
  pay: [...DIGITS, "float", "double"],
};

const EMAIL = /[\w.+-]@[\p{L}\d-]+(\.[\p{L}\d-]+)*\.\p{L}{2,}/u;
/** Digits alone could be any id, so a number needs a plus sign or the grouping of a telephone number. */
const PHONE =
  /^(\+\d[\d ().-]{7,18}|(\d{1,3}[ .-])?(\(\d{2,4}\) ?|\d{3}[ .-])\d{3,4}[ .-]\d{4}|0\d{1,4}([ -]\d{2,8}){1,4})$/;
const STREET = /^\d+\w? .*\b(street|st|avenue|ave|road|rd|lane|ln|drive|dr|boulevard|blvd|way|court|ct)\b/i;

/** With the share of values that must fit. A few addresses in a column of notes are a leak too. */
const SHAPES: readonly (readonly [PersonalKind, number, (value: string) => boolean])[] = [
  ["email", 0.05, (value) => EMAIL.test(value)],
  ["national id", 0.6, (value) => /^\d{3}-\d{2}-\d{4}$/.test(value)],
  ["card", 0.6, isCardNumber],
  ["bank account", 0.6, isIban],
  ["ip address", 0.6, (value) => isIP(value) !== 0],
  ["phone", 0.6, (value) => PHONE.test(value) && value.replace(/\D/g, "").length >= 9],
  ["address", 0.5, (value) => STREET.test(value)],
];
const MAX_VALUE_LENGTH = 1000;

/** Whether a column looks as if it holds personal data, of what kind, and what suggests it. */
export function personalColumn({ name, type, doc, table, values = [] }: ColumnEvidence): PersonalColumn | undefined {
  if (type.kind === "boolean") return undefined;
  const sample = values.flatMap((value) => value?.trim().slice(0, MAX_VALUE_LENGTH) || []);
  const shape = SHAPES.find(([, share, fits]) => sample.length && sample.filter(fits).length >= share * sample.length);
  if (shape) return { kind: shape[0], by: "values" };

  const kindIn = (words: string) =>
    PHRASES.find(([kind, pattern]) => pattern.test(words) && (TYPES[kind]?.includes(type.kind) ?? true))?.[0];
  const words = wordsOf(name).join(" ");
  // `tax_id` and `birth_date` end in such a word, and are the thing itself.
  const isAbout = (ABOUT.test(words) && kindIn(words.replace(/ ?\w+$/, ""))) || /^(is|has|num|n) /.test(words);
  const isOfPeople = new RegExp(`(^| )${PEOPLE}$`).test(wordsOf(table ?? "").join(" "));
  const named = isAbout ? undefined : kindIn(isOfPeople && /^(\w )?name$/.test(words) ? "full name" : words);
  if (named) return { kind: named, by: "name" };

  // A comment says what the column is first. What follows may mention anything.
  const opening = wordsOf(doc?.split(/[.;:,(]\s|\b(?:that|which|when|whether|if|for|from|by)\b/i)[0] ?? "").join(" ");
  const said = isAbout || NEGATED.test(opening) ? undefined : kindIn(opening.replaceAll(" s ", " "));
  const kind = said ?? (/\[pii\]/i.test(doc ?? "") ? "sensitive" : undefined);
  return kind && { kind, by: "comment" };
}

/** The mask that keeps most of a kind's use. A hash still joins and counts, but few values could all be tried. */
export function suggestedMask(kind: PersonalKind): "hide" | "redact" | "hash" | "last4" {
  if (kind === "secret") return "hide";
  if (kind === "card" || kind === "bank account") return "last4";
  return kind === "email" ? "hash" : "redact";
}

/** By its length, its issuer's first digit and Luhn's check digit. */
function isCardNumber(value: string): boolean {
  const digits = value.replace(/[ -]/g, "");
  if (!/^[2-6]\d{12,18}$/.test(digits)) return false;
  const terms = [...digits].reverse().map((digit, at) => Number(digit) * (1 + (at % 2)));
  return terms.reduce((sum, term) => sum + (term > 9 ? term - 9 : term), 0) % 10 === 0;
}

/** By ISO 13616's check digits. */
function isIban(value: string): boolean {
  const text = value.replaceAll(" ", "");
  if (!/^[A-Z]{2}\d{2}[A-Z\d]{11,30}$/.test(text)) return false;
  const digits = [...text.slice(4), ...text.slice(0, 4)].map((character) => Number.parseInt(character, 36));
  return BigInt(digits.join("")) % 97n === 1n;
}
