// Usage: node with_vercel.mjs 5|7|7-legacy generate|stream http|grpc|console
import * as traces from "@opentelemetry/sdk-trace-node";
import { z } from "zod";

const [version, mode, exporting] = process.argv.slice(2);
const ai = await import(version === "5" ? "ai5" : "ai");
const { openai } = await import(version === "5" ? "openai5" : "@ai-sdk/openai");

const exporter =
  exporting === "console"
    ? new traces.ConsoleSpanExporter()
    : new (await import(`@opentelemetry/exporter-trace-otlp-${exporting}`)).OTLPTraceExporter();
const provider = new traces.NodeTracerProvider({ spanProcessors: [new traces.SimpleSpanProcessor(exporter)] });
provider.register();
if (version !== "5") {
  const otel = await import("@ai-sdk/otel");
  ai.registerTelemetry(version === "7" ? new otel.OpenTelemetry() : new otel.LegacyOpenTelemetry());
}

const result = await ai[`${mode}Text`]({
  model: openai.chat("gpt-4o-mini"),
  system: "You handle refunds.",
  prompt: "Check orders A1 and B2, then refund A1.",
  stopWhen: ai.stepCountIs(5),
  experimental_telemetry: { isEnabled: true, functionId: "support", metadata: { sessionId: "ticket-42", arm: "b" } },
  tools: {
    get_order: ai.tool({ inputSchema: z.object({ order_id: z.string() }), execute: async () => ({ total: 40 }) }),
    issue_refund: ai.tool({
      inputSchema: z.object({ order_id: z.string(), amount: z.number() }),
      execute: async () => {
        throw new Error("the payment gateway is down");
      },
    }),
  },
});
console.log(await result.text);
await provider.forceFlush();
await provider.shutdown();
