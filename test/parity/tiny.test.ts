import { join } from "node:path";
import { describe } from "vitest";
import { fixture } from "../models/helpers.ts";
import { families } from "../support.ts";
import { compareWithRecording } from "./suite.ts";

describe.each([...families, "internvl-original"])("%s", (name) => {
  compareWithRecording(fixture(name), join(fixture(name.replace("-original", "")), "recorded"));
});
