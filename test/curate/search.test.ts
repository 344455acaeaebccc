/** The searches and the pairing, on toy worlds whose figures are worked out by hand from the paper's equations. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { returnOf, scoreByRules } from "../../lib/curate/evaluators.ts";
import { demonstrationsOf, diversityOf, pairsOf } from "../../lib/curate/records.ts";
import { beam, bestOfN, mcts, uct } from "../../lib/curate/search.ts";
import { seeded } from "../derive/support.ts";

/** A state is its actions so far. A rollout always goes on with `a`. */
function toy(depth, returns, changes = {}) {
  const simulated = [];
  const world = {
    propose: async (_, tried) => ["a", "b"].find((action) => !tried.includes(action)),
    take: async (state, action) => `${state}${action}`,
    hasEnded: (state) => state.length > depth,
    async simulate(state) {
      simulated.push(state.slice(1));
      return returns(state.slice(1).padEnd(depth, "a"));
    },
    ...changes,
  };
  return { world, simulated };
}
const returns = (leaf) => ({ aa: 0.5, ab: 2, ba: 1, bb: -1 })[leaf];
const budget = { simulations: 6, branches: 3, exploration: 2 };

test("UCT is equation 6", () => {
  // 0.5 + 2 √(ln 8 / 4)
  expect(uct({ value: 0.5, visits: 3 }, 7, 2)).toBeCloseTo(1.942027, 6);
  expect(uct({ value: -1, visits: 0 }, 0, 2)).toBe(-1);
});

test("selection and backup follow equations 6 and 9 to 11", async () => {
  const { world, simulated } = toy(2, returns);
  const root = await mcts(world, "^", budget);
  // At the root, a against b: 2 = 2; 1.68 < 3.67; 1.98 < 2.48; 2.17 < 2.36; 2.29 > 1.60; 2.05 > 1.67.
  expect(simulated).toEqual(["a", "b", "ba", "bb", "aa", "ab"]);
  expect(root.visits).toBe(6);
  const [a, b] = root.edges;
  expect([a.visits, a.child.visits, b.visits, b.child.visits]).toEqual([3, 3, 3, 3]);
  expect(a.value).toBeCloseTo((0.5 + 0.5 + 2) / 3, 12);
  expect(b.value).toBeCloseTo((1 + 1 - 1) / 3, 12);
  expect(a.child.edges.map(({ value, visits }) => [value, visits])).toEqual([
    [0.5, 1],
    [2, 1],
  ]);
});

test("an edge's value is the mean of the returns through it", () =>
  fc.assert(
    fc.property(
      fc.func(fc.integer({ min: -6, max: 12 })),
      fc.integer({ min: 1, max: 30 }),
      async (sixths, simulations) => {
        const { world, simulated } = toy(4, (leaf) => sixths(leaf) / 6);
        for (const { action, value, visits } of (await mcts(world, "^", { ...budget, simulations })).edges) {
          const own = simulated
            .filter((path) => path.startsWith(action))
            .map((path) => sixths(path.padEnd(4, "a")) / 6);
          expect(visits).toBe(own.length);
          if (visits > 0) expect(value).toBeCloseTo(own.reduce((x, y) => x + y) / visits, 10);
        }
        expect(simulated.length).toBe(simulations);
      },
    ),
    seeded,
  ));

test("an action that fails costs its edge and one simulation", async () => {
  const { world, simulated } = toy(1, () => 1, {
    take: async (state, action) => (action === "a" ? undefined : state + action),
  });
  const root = await mcts(world, "^", { ...budget, simulations: 3 });
  expect(simulated).toEqual(["b", "b"]);
  expect(root.edges).toMatchObject([{ action: "b", visits: 2 }]);
});

test("the baselines spend the same rollouts, and the beam's best goes first", async () => {
  const [independent, beamed] = [toy(2, returns), toy(2, returns)];
  await bestOfN(independent.world, "^", { ...budget, simulations: 5 });
  await beam(beamed.world, "^", { ...budget, simulations: 5, branches: 2 });
  expect(independent.simulated).toEqual(["", "", "", "", ""]);
  expect(beamed.simulated).toEqual(["a", "b", "ba", "bb", "aa"]);
});

const trajectory = (reply, outcome, [language, logic, skills], times = 1) => ({
  times,
  scores: { outcome, language, logic, skills },
  steps: [...reply].map((skill) => ({ skill })),
  messages: ["question", "Locate", "pages", reply],
});

test("returns are equation 8, and each unequal two make one pair", () => {
  const all = [
    trajectory("A", 1, [1, 0.5, 0]),
    trajectory("B", 1, [0.5, 0.5, 0.5]),
    trajectory("C", 0, [1, 1, 1], 4),
    trajectory("CC", -1, [1, 0, 0], 2),
  ];
  expect(all.map(({ scores }) => returnOf(scores))).toEqual([1.5, 1.5, 1, -1 + 1 / 3]);
  expect(demonstrationsOf(all).map(({ messages }) => messages[3])).toEqual(["A", "B"]);
  const pairs = pairsOf(all);
  expect(pairs.map(({ chosen, rejected }) => `${chosen}>${rejected}`)).toEqual(["A>C", "A>CC", "B>C", "B>CC", "C>CC"]);
  expect(pairs[0].prompt).toEqual(["question", "Locate", "pages"]);
  expect(diversityOf(all)).toBe(4 / 8);
  // Right with no merit ties with unfinished and flawless.
  expect(pairsOf([trajectory("A", 1, [0, 0, 0]), all[2]])).toEqual([]);
});

test("the rules mark the outcome, the language, the evidence and the wasted steps", () => {
  const question = { question: "Berapa jumlah truk?", answers: ["12"], pages: [2, 3], elements: ["p2e1", "p3e1"] };
  const look = (page, argument = "jumlah truk") => ({
    skill: "Locate",
    argument,
    pages: [page],
    elements: [`p${page}e1`],
  });
  const scores = (answer, ...trajectory) =>
    Object.values(scoreByRules(question, { question: question.question, evidence: [], answer, trajectory }));
  expect(scores("12.0", look(2), look(3))).toEqual([1, 1, 1, 1]);
  expect(scores("13", look(2), look(9, "truk count total"))).toEqual([-1, 0.5, 0.5, 0.5]);
  expect(scores(undefined, look(8, "how many"), look(9, "trucks"))).toEqual([0, 0, 0, 0]);
});
