// swarm in pi: the `run_chain` tool, the `/chains` command, and a question before a decision.
// Every rule lives in the `swarm` command; this file only calls it.

import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";

const HOOK = fileURLToPath(new URL("ask-first.sh", import.meta.url));
const MAY_DECIDE =
  /approve|void|override|redact|allow.(gate|secret)|calibrate.*human|sync|--sign|cancel|--pr\b|retry.*gate/s;
const LONGEST_OUTPUT = 50_000;

/** Not `pi.exec`, which has no stdin: a task can be longer than an argument may be. */
function output(program: string, args: string[], input: string, cwd: string, signal?: AbortSignal): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { cwd, signal, maxBuffer: 1 << 28 }, (error, stdout, stderr) => {
      if (error && !stdout) reject(Object.assign(error, { message: stderr.trim() || error.message }));
      else resolve(stdout);
    });
    child.stdin?.on("error", () => {}).end(input); // A program that stops early is reported above.
  });
}

async function swarm(args: string[], input: string, cwd: string, signal?: AbortSignal) {
  const printed = await output("swarm", ["--json", ...args], input, cwd, signal).catch((error) => {
    throw error.code === "ENOENT" ? new Error("swarm is not on the PATH. Install the swarm-ledger package.") : error;
  });
  const result = JSON.parse(printed);
  if (result.status === "error") throw new Error(result.error);
  return result;
}

/** Why a person must be asked about this shell command, if they must. */
async function question(command: string, cwd: string): Promise<string | undefined> {
  if (!/swarm|ledger/i.test(command.replace(/\\\n|["'\\]/g, ""))) return undefined;
  try {
    const printed = await output("sh", [HOOK], JSON.stringify({ tool_input: { command } }), cwd);
    return printed ? JSON.parse(printed).hookSpecificOutput.permissionDecisionReason : undefined;
  } catch {
    // With no sh, as on some Windows machines, a needless question is better than a missed one.
    return MAY_DECIDE.test(command)
      ? "This command may approve, sign, void, override, redact, calibrate, cancel or publish."
      : undefined;
  }
}

async function personAgrees(ctx: ExtensionContext, title: string, message: string): Promise<boolean> {
  return ctx.hasUI && (await ctx.ui.confirm(title, message));
}

/** A chain file may come from anyone, and its text must not steer the terminal. */
function plain(text: string): string {
  return text.replace(/[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+/g, " ");
}

export default function (pi: ExtensionAPI) {
  pi.registerTool({
    name: "run_chain",
    label: "Run chain",
    description:
      "Run a named chain of agents on a task: each step gets the output of the one before, and swarm records " +
      "them all. Returns the last step's output. `swarm chains` lists the chains.",
    parameters: Type.Object({
      chain: Type.String({ description: "The chain's name" }),
      task: Type.String({ description: "The whole task: the agents see nothing of this conversation" }),
      model: Type.Optional(Type.String({ description: "Only if the user names one; the default is this conversation's" })),
    }),
    async execute(_id, { chain, task, model }, signal, _onUpdate, ctx) {
      const chosen = model || (ctx.model && `${ctx.model.provider}/${ctx.model.id}`);
      const agent = ["--agent=pi", ...(chosen ? [`--model=${chosen}`] : [])];
      const run = (...flags: string[]) => swarm(["chain", ...agent, ...flags, "--", chain, "-"], task, ctx.cwd, signal);
      let result = await run();
      if (result.status === "needs-approval") {
        const figures = `The chain "${plain(chain)}" needs ${result.n} agents and the budget is ${result.budget}.`;
        if (!(await personAgrees(ctx, "Go over the budget?", figures))) {
          throw new Error(`${figures} No person approved it, so nothing ran. Tell the user; never approve it yourself.`);
        }
        result = await run("--approved");
      }
      while (result.status === "paused") {
        const shown = `${plain(result.reason)}:\n\n${result.output.split("\n").map(plain).join("\n")}`;
        if (!(await personAgrees(ctx, "Let the chain go on?", shown))) {
          result.reason += `. Tell the user, who may run: swarm approve ${result.run}`;
          break;
        }
        await swarm(["approve", result.run, "--yes"], "", ctx.cwd, signal);
        result = await swarm(["run", result.run, ...agent], "", ctx.cwd, signal);
      }
      const whole: string = result.output ?? "";
      const cut = whole.length > LONGEST_OUTPUT ? `\n[Cut short. The rest: swarm show ${result.run}]` : "";
      const head = `Run ${result.run}: ${result.status}.${result.reason ? ` ${result.reason}` : ""}`;
      const text = `${result.disclosure}\n${head}\n\n${whole.slice(0, LONGEST_OUTPUT)}${cut}`;
      return { content: [{ type: "text", text }], details: result, isError: result.status !== "passed" };
    },
  });

  pi.registerCommand("chains", {
    description: "List the chains that run_chain can run",
    handler: async (_args, ctx) => {
      const show = (text: string, level: "info" | "error") =>
        ctx.hasUI ? ctx.ui.notify(text, level) : console.error(text);
      try {
        const { source, chains } = await swarm(["chains"], "", ctx.cwd);
        const lines = chains.map(
          (chain: { name: string; description: string; steps: string[] }) =>
            `${chain.name} (${chain.steps.join(" > ")})${chain.description ? `: ${chain.description}` : ""}`,
        );
        show([`Chains from ${source}:`, ...lines].map(plain).join("\n"), "info");
      } catch (error) {
        show(plain((error as Error).message), "error");
      }
    },
  });

  pi.on("tool_call", async (event, ctx) => {
    if (event.toolName !== "bash" && event.toolName !== "powershell") return undefined;
    const command = String(event.input.command);
    const reason = await question(command, ctx.cwd);
    if (!reason || (await personAgrees(ctx, "Allow this command?", `${reason}\n\n${plain(command)}`))) return undefined;
    return { block: true, reason: `${reason} No person allowed it, so it did not run. Tell the user.` };
  });
}
