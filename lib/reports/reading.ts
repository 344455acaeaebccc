/** Reads a synthetic report's facts and questions back from their words. */
import {
  capitalised,
  type Kind,
  kinds,
  type Link,
  type Operation,
  type Property,
  type Wording,
  wordings,
} from "./languages.ts";

export interface Fact {
  /** An entity's label. */
  subject: string;
  property: Property;
  value: string;
}

export interface Query {
  wording: Wording;
  operation: Operation;
  /** For each subject, an entity, and the properties that lead from it to a number. */
  chains: { label: string; properties: Property[] }[];
}

type Term = { property: Property } | { label: string; kind: Kind } | { other: string };

/** Properties, entities, numbers and line ends, in order. */
function termsOf(text: string, wording: Wording): Term[] {
  const properties = new Map(
    Object.entries(wording.properties).flatMap(([key, name]) =>
      [name, capitalised(name)].map((each) => [each, key as Property]),
    ),
  );
  const entity = `(${Object.values(wording.kinds).join("|")}) [A-Z][a-z]+`;
  const pattern = new RegExp(`${[...properties.keys()].join("|")}|${entity}|\\b\\d+\\b|\\n`, "g");
  return [...text.matchAll(pattern)].map(([found, title]) => {
    const [property, kind] = [properties.get(found), kinds.find((each) => wording.kinds[each] === title)];
    return property ? { property } : kind ? { label: found, kind } : { other: found };
  });
}

/** A table's subject is in its first row. */
export function factsIn(text: string, wording: Wording): Fact[] {
  const facts: Fact[] = [];
  let [subject, property]: [string?, Property?] = [];
  for (const term of termsOf(text, wording)) {
    if ("property" in term) property = term.property;
    else if ("label" in term && term.kind !== (property as Link)) subject = term.label;
    else {
      const value = "label" in term ? term.label : term.other;
      if (subject && property && value !== "\n") facts.push({ subject, property, value });
      property = undefined;
    }
  }
  return facts;
}

export function queryOf(question: string): Query | undefined {
  for (const wording of Object.values(wordings)) {
    const fits = (template: string) =>
      new RegExp(`^${template.split(/\{.\}/).map(RegExp.escape).join(".+")}$`, "i").test(question);
    // The last are the most particular.
    const operation = (Object.keys(wording.questions) as Operation[]).findLast((key) =>
      wording.questions[key].some(fits),
    );
    const terms = termsOf(question, wording);
    // The measure is named first, or else alone, and then the links from the last back.
    const properties = terms.flatMap((term) => ("property" in term ? term.property : [])).reverse();
    const chains = terms.flatMap((term) => ("label" in term ? { label: term.label, properties } : []));
    if (operation && chains.length > 0 && properties.length > 0) return { wording, operation, chains };
  }
  return undefined;
}
