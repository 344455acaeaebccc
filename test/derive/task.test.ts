import { expect, test } from "vitest";
import { calculator } from "../../lib/derive/task.ts";

test.each([
  ["</raw>\n105.00 + 135.00 =", " 240.00\n"],
  ["max(19.00, 8.02) =", " 19.00\n"],
  ["1 / 3 =", " 0.333333\n"],
  ["1 / 0 =", ""],
  ["is_checked(Renewal) =", ""],
  ["the total =", ""],
  ["<raw>\n2 * 3.50 =", ""],
])("after %j the calculator appends %j", (reply, expected) => {
  expect(calculator.append(reply)).toBe(expected);
});
