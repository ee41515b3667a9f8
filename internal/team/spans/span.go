package spans

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"clawrun/internal/api"
	"clawrun/internal/policy/secret"
)

// longestText is the most bytes in an attribute.
const longestText = 1000

// maker turns operations into spans. To the SDK, it is both the source of their IDs and their processor.
type maker struct {
	tracer trace.Tracer
	host   string
	op     api.Operation
	made   []sdk.ReadOnlySpan
}

func newMaker(ctx context.Context) (*maker, error) {
	described, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "clawrun")), resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, api.Fail(api.Misused, "no span was sent (%v); write OTEL_RESOURCE_ATTRIBUTES as KEY=VALUE,KEY=VALUE", err)
	}
	m := &maker{}
	m.host, _ = os.Hostname() // It only keeps runs of one name on two machines apart.
	m.tracer = sdk.NewTracerProvider(sdk.WithResource(described), sdk.WithIDGenerator(m), sdk.WithSpanProcessor(m)).Tracer("clawrun")
	return m, nil
}

// spans returns one for each update that is more than the mark of a rollback.
func (m *maker) spans(ctx context.Context, updates []api.Update) []sdk.ReadOnlySpan {
	m.made = nil
	for _, update := range updates {
		if update.Restated {
			continue
		}
		m.op = update.Operation
		_, span := m.tracer.Start(ctx, "clawrun "+m.op.Kind, trace.WithNewRoot(), trace.WithTimestamp(update.Started), trace.WithAttributes(attributes(m.op)...))
		if failure := failureOf(m.op); failure != "" {
			span.SetStatus(codes.Error, failure)
		}
		span.End(trace.WithTimestamp(update.Started.Add(time.Duration(m.op.DurationMS) * time.Millisecond)))
	}
	return m.made
}

func (m *maker) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", m.host, cmp.Or(m.op.Run, m.op.ID)))
	id := trace.TraceID(sum[:16])
	return id, m.NewSpanID(ctx, id)
}

// NewSpanID gives a hold another ID than its outcome, since a span that has been sent cannot change.
func (m *maker) NewSpanID(context.Context, trace.TraceID) trace.SpanID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %t", m.op.ID, m.op.State == "held"))
	return trace.SpanID(sum[:8])
}

func (m *maker) OnEnd(span sdk.ReadOnlySpan)              { m.made = append(m.made, span) }
func (*maker) OnStart(context.Context, sdk.ReadWriteSpan) {}
func (*maker) ForceFlush(context.Context) error           { return nil }
func (*maker) Shutdown(context.Context) error             { return nil }

func failureOf(op api.Operation) string {
	switch {
	case op.State == "denied":
		return "refused"
	case op.ExitCode != nil && *op.ExitCode != 0:
		return fmt.Sprint("exit status ", *op.ExitCode)
	}
	return ""
}

func attributes(op api.Operation) []attribute.KeyValue {
	all := []attribute.KeyValue{
		attribute.Int("clawrun.changes.added", op.Summary.Added), attribute.Int("clawrun.changes.modified", op.Summary.Modified),
		attribute.Int("clawrun.changes.deleted", op.Summary.Deleted), attribute.Int("clawrun.changes.renamed", op.Summary.Renamed),
		attribute.Int("clawrun.changes.metadata", op.Summary.Metadata), attribute.Int("clawrun.connections", len(op.Connections)),
	}
	text := func(key, value string) {
		// OTLP refuses a whole batch for one string that is not UTF-8.
		if value != "" {
			all = append(all, attribute.String("clawrun."+key, strings.ToValidUTF8(value[:min(len(value), longestText)], "?")))
		}
	}
	text("id", op.ID)
	text("kind", op.Kind)
	text("state", op.State)
	text("mode", op.Mode)
	text("run", op.Run)
	text("workspace", op.Workspace)
	// A browser's call and a supervisor's step quote people's words, and the later lines of a command may be a file's content.
	if op.Kind != "browser" && op.Kind != "step" {
		first, _, _ := strings.Cut(strings.TrimSpace(secret.Mask(op.Command)), "\n")
		text("command", first)
	}
	if op.Judgement != nil {
		text("verdict", string(op.Judgement.Decision))
		text("risk", op.Judgement.Risk)
	}
	if op.Answer != nil {
		text("answer.by", string(op.Answer.Route))
		all = append(all, attribute.Bool("clawrun.answer.approved", op.Answer.Approved))
	}
	if op.ExitCode != nil {
		all = append(all, attribute.Int("process.exit.code", *op.ExitCode))
	}
	return all
}
