// Package spans exports operations as OpenTelemetry spans, over OTLP. It runs in the process of a verb, whose OTEL_* variables it reads.
package spans

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/client"
	"clawrun/internal/policy/secret"
)

// batchSize keeps a request well below the 4 MiB that gRPC servers accept.
const batchSize = 512

// Export sends the operations that the collector has not had yet, and returns how many spans that made. say gets lines for the user.
func Export(ctx context.Context, daemon client.Client, say func(...string)) (int, error) {
	home, err := daemon.Home.Prepare()
	if err != nil {
		return 0, err
	}
	return export(ctx, filepath.Join(string(home), "team"), func(cursor []byte) (*api.Updates, error) {
		reply, err := daemon.Ask(api.Request{Since: &api.Since{Cursor: cursor}}, nil)
		return reply.Updates, err
	}, say)
}

func export(ctx context.Context, dir string, since func(cursor []byte) (*api.Updates, error), say func(...string)) (sent int, _ error) {
	if why := whyOff(); why != "" {
		say("no span was sent, since " + why)
		return 0, nil
	}
	to, err := findCollector()
	if err != nil {
		return 0, err
	}
	maker, err := newMaker(ctx)
	if err != nil {
		return 0, err
	}
	file := filepath.Join(dir, fmt.Sprintf("spans-%.8x", sha256.Sum256([]byte(to.url.String()))))
	lock, err := lockCursor(file)
	if err != nil {
		return 0, err
	}
	defer func() { _ = lock.Close() }()
	cursor, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("no span was sent (%w); remove that file, to send all of history again", err)
	}
	exporter, err := to.exporter(ctx)
	if err != nil {
		return 0, fmt.Errorf("no span was sent (%w); check the OTEL_EXPORTER_OTLP_* variables", err)
	}
	defer func() { _ = exporter.Shutdown(ctx) }()
	for more := true; more; {
		page, err := since(cursor)
		if err != nil {
			return sent, err
		}
		made := maker.spans(ctx, page.Updates)
		if err := send(ctx, exporter, made, say); err != nil {
			return sent, fmt.Errorf("%v did not take the spans (%s); check the collector, and the next export sends the rest", to, display.Harmless(secret.Mask(fmt.Sprintf("%.500v", err))))
		}
		sent, cursor, more = sent+len(made), page.Cursor, page.More
		if err := safefs.WriteDurably(file, cursor); err != nil {
			return sent, fmt.Errorf("the next export repeats these spans, since it cannot note how far it came: %w", err)
		}
	}
	return sent, nil
}

func lockCursor(file string) (lock *os.File, err error) {
	if err = os.MkdirAll(filepath.Dir(file), 0o700); err == nil {
		lock, err = safefs.Lock(file+".lock", time.Minute)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errors.New("another export to this collector is under way; try again when it has ended")
	}
	return lock, err
}

func send(ctx context.Context, exporter sdk.SpanExporter, spans []sdk.ReadOnlySpan, say func(...string)) error {
	for batch := range slices.Chunk(spans, batchSize) {
		// OTLP forbids sending a batch again that was partly refused. The exporters keep that error's type to themselves.
		if err := exporter.ExportSpans(ctx, batch); err != nil && strings.Contains(err.Error(), "OTLP partial success") {
			say(display.Harmless(fmt.Sprintf("the collector says: %.500v", err)))
		} else if err != nil {
			return err
		}
	}
	return nil
}
