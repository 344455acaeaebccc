#!/usr/bin/env node
// `node train.mjs ARGS` is `dochop train ARGS`.
process.argv.splice(2, 0, "train");
await import("./dist/cli/main.js");
