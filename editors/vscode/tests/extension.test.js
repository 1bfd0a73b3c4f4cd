// The extension, with a stand-in for the parts of VS Code that it uses.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { test } = require("node:test");
const vm = require("node:vm");

const registered = {};
const recorder = () =>
  class {
    constructor(...given) {
      this.given = structuredClone(given);
    }
  };
const vscode = {
  DebugAdapterServer: recorder(),
  DebugAdapterExecutable: recorder(),
  workspace: { getConfiguration: () => ({ get: (_, standard) => standard }) },
  debug: {
    registerDebugAdapterDescriptorFactory: (_, factory) => Object.assign(registered, factory),
    registerDebugConfigurationProvider: (_, provider) => Object.assign(registered, provider),
  },
};
const extension = { exports: {}, require: () => vscode };
vm.runInNewContext(fs.readFileSync(require.resolve("../extension.js"), "utf8"), extension);
extension.exports.activate({ subscriptions: [] });

test("without a configuration, the open file is launched under the command", () => {
  const configuration = registered.resolveDebugConfiguration({ uri: { fsPath: "/game" } }, {});
  assert.deepEqual([configuration.request, configuration.cwd], ["launch", "/game"]);
  const adapter = registered.createDebugAdapterDescriptor({ configuration });
  assert.ok(adapter instanceof vscode.DebugAdapterExecutable);
  assert.deepEqual(adapter.given.slice(0, 2), ["perilune", ["--dap"]]);
});

test("to attach is to connect to this machine", () => {
  const adapter = registered.createDebugAdapterDescriptor({ configuration: { request: "attach", port: 4711 } });
  assert.ok(adapter instanceof vscode.DebugAdapterServer);
  assert.deepEqual(adapter.given, [4711, "127.0.0.1"]);
});
