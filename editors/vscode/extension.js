// Tells VS Code where the debug adapter is: in `perilune --dap`, or behind the port of a host.

const vscode = require("vscode");

/** @type {vscode.DebugAdapterDescriptorFactory} */
const adapters = {
  createDebugAdapterDescriptor({ configuration, workspaceFolder }) {
    if (configuration.request === "attach") {
      return new vscode.DebugAdapterServer(configuration.port, configuration.host ?? "127.0.0.1");
    }
    const command = vscode.workspace.getConfiguration("perilune", workspaceFolder).get("path", "perilune");
    return new vscode.DebugAdapterExecutable(command, ["--dap"], { env: configuration.env });
  },
};

/** @type {vscode.DebugConfigurationProvider} */
const defaults = {
  // Without a launch.json the configuration is empty, and F5 runs the open file.
  resolveDebugConfiguration(folder, configuration) {
    // biome-ignore lint/suspicious/noTemplateCurlyInString: VS Code fills it in.
    const openFile = { type: "perilune", request: "launch", name: "Run this script", program: "${file}" };
    const root = folder?.uri.fsPath;
    return { cwd: root, sourceRoot: root, ...(configuration.request ? {} : openFile), ...configuration };
  },
};

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory("perilune", adapters),
    vscode.debug.registerDebugConfigurationProvider("perilune", defaults),
  );
};
