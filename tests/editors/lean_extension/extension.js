// The Lean 4 extension is only on the marketplaces, which the tests do not reach.
const { LanguageClient } = require("vscode-languageclient/node");

exports.activate = () =>
  new LanguageClient(
    "lean",
    { command: "lean", args: ["--server"] },
    { documentSelector: [{ language: "lean4", scheme: "file" }] },
  ).start();
