package spans

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	service "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"clawrun/internal/api"
)

// receiver is a collector on the loopback.
type receiver struct {
	service.UnimplementedTraceServiceServer
	mu    sync.Mutex
	down  bool
	spans []*otlp.Span
	// heard has each request's path, header and content, as text.
	heard string
}

func (r *receiver) take(request *service.ExportTraceServiceRequest, about string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.down {
		return errors.New("down")
	}
	r.spans, r.heard = append(r.spans, request.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()...), r.heard+about+request.String()
	return nil
}

func (r *receiver) Export(ctx context.Context, request *service.ExportTraceServiceRequest) (*service.ExportTraceServiceResponse, error) {
	return &service.ExportTraceServiceResponse{}, r.take(request, fmt.Sprint(metadata.ValueFromIncomingContext(ctx, "x-team")))
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var decoded service.ExportTraceServiceRequest
	body, _ := io.ReadAll(request.Body)
	if proto.Unmarshal(body, &decoded) != nil || r.take(&decoded, fmt.Sprint(request.URL.Path, request.Header.Values("X-Team"))) != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// listen starts a receiver, and leaves only its own OTEL_* variables set.
func listen(t *testing.T, protocol string) (*receiver, string) {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	var url string
	r := &receiver{}
	if protocol == "grpc" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server := grpc.NewServer()
		service.RegisterTraceServiceServer(server, r)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		url = "http://" + listener.Addr().String()
	} else {
		server := httptest.NewServer(r)
		t.Cleanup(server.Close)
		url = server.URL
	}
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
	return r, url
}

var started = time.Unix(1_700_000_000, 123_456_789)

// history gives one update at a time.
func history(cursor []byte) (*api.Updates, error) {
	updates := []api.Update{
		{Operation: api.Operation{ID: "a", Kind: "command", State: "held", Run: "one", DurationMS: 250, Request: "private", Intent: "private", Command: "API_TOKEN=private123 cat >\xff <<END\nprivate"}},
		{Operation: api.Operation{ID: "a", Kind: "command", State: "committed", Run: "one", Answer: &api.Answer{Reason: "private"}}},
		{Operation: api.Operation{ID: "a"}, Restated: true},
		{Operation: api.Operation{ID: "b", Kind: "step", State: "committed", Run: "two", ExitCode: new(3), Command: "private"}},
	}[len(cursor):]
	if len(updates) == 0 {
		return &api.Updates{Cursor: cursor}, nil
	}
	updates[0].Started = started
	return &api.Updates{Updates: updates[:1], Cursor: make([]byte, len(cursor)+1), More: len(updates) > 1}, nil
}

func run(t *testing.T, dir string, want int, wantErr bool) {
	t.Helper()
	if sent, err := export(t.Context(), dir, history, func(...string) {}); sent != want || (err != nil) != wantErr {
		t.Fatalf("sent %d spans with the error %v, want %d", sent, err, want)
	}
}

func TestExport(t *testing.T) {
	for protocol, header := range map[string]string{"http/protobuf": "/v1/traces[blue sky]", "grpc": "[blue sky]"} {
		t.Run(protocol, func(t *testing.T) {
			r, _ := listen(t, protocol)
			t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue%20sky")
			t.Setenv("OTEL_SERVICE_NAME", "agents")
			t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "region=north")
			dir := t.TempDir()
			r.down = true
			run(t, dir, 0, true)
			r.down = false
			run(t, dir, 3, false)
			run(t, dir, 0, false)
			run(t, t.TempDir(), 3, false)
			held, applied, failed, again := r.spans[0], r.spans[1], r.spans[2], r.spans[3]
			for what, holds := range map[string]bool{
				"a run is a trace":          bytes.Equal(held.GetTraceId(), applied.GetTraceId()) && !bytes.Equal(held.GetTraceId(), failed.GetTraceId()),
				"a hold has its own span":   !bytes.Equal(held.GetSpanId(), applied.GetSpanId()),
				"a repeat is the same":      proto.Equal(held, again),
				"times are exact":           int64(held.GetStartTimeUnixNano()) == started.UnixNano() && held.GetEndTimeUnixNano()-held.GetStartTimeUnixNano() == 250e6,
				"only a failure is one":     failed.GetStatus().GetCode() == otlp.Status_STATUS_CODE_ERROR && applied.GetStatus().GetCode() == otlp.Status_STATUS_CODE_UNSET,
				"the variables count":       strings.HasPrefix(r.heard, header) && strings.Contains(r.heard, `"agents"`) && strings.Contains(r.heard, `"north"`),
				"only the command is there": strings.Contains(r.heard, "API_TOKEN=") && !strings.Contains(r.heard, "private"),
			} {
				if !holds {
					t.Errorf("it is not true that %s: %s", what, r.heard)
				}
			}
		})
	}
}

func TestTheEndpointForTracesIsUsedAsItIs(t *testing.T) {
	r, url := listen(t, "")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", url+"/own")
	if run(t, t.TempDir(), 3, false); !strings.HasPrefix(r.heard, "/own[") {
		t.Error(r.heard)
	}
}

func TestTurningItOff(t *testing.T) {
	for name, value := range map[string]string{"OTEL_SDK_DISABLED": "TRUE", "OTEL_TRACES_EXPORTER": "none"} {
		r, _ := listen(t, "")
		t.Setenv(name, value)
		if run(t, t.TempDir(), 0, false); Configured() || r.heard != "" {
			t.Errorf("%s does not turn it off", name)
		}
	}
}

func TestThereIsNoDefaultCollector(t *testing.T) {
	for _, c := range [][2]string{{"ENDPOINT", ""}, {"ENDPOINT", "collector.invalid:4317"}, {"ENDPOINT", "http://"}, {"TRACES_ENDPOINT", "%"}, {"PROTOCOL", "http/json"}} {
		listen(t, "")
		t.Setenv("OTEL_EXPORTER_OTLP_"+c[0], c[1])
		if _, err := findCollector(); err == nil || !strings.Contains(err.Error(), c[0]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}
