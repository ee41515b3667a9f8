package spans

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"clawrun/internal/api"
)

func variable(name string) string { return strings.TrimSpace(os.Getenv("OTEL_" + name)) }

// setting returns the value of an exporter's variable, where the one for traces wins, and its name.
func setting(suffix string) (value, name string) {
	if name = "EXPORTER_OTLP_TRACES_" + suffix; variable(name) == "" {
		name = "EXPORTER_OTLP_" + suffix
	}
	return variable(name), "OTEL_" + name
}

// whyOff says why the variables ask for no export, or returns "".
func whyOff() string {
	exporters := strings.Split(strings.ToLower(strings.ReplaceAll(cmp.Or(variable("TRACES_EXPORTER"), "otlp"), " ", "")), ",")
	switch {
	case strings.EqualFold(variable("SDK_DISABLED"), "true"):
		return "OTEL_SDK_DISABLED is true"
	case !slices.Contains(exporters, "otlp"):
		return "OTEL_TRACES_EXPORTER does not name otlp"
	}
	return ""
}

// Configured reports whether the OTEL_* variables name a collector, and do not turn the export off.
func Configured() bool {
	endpoint, _ := setting("ENDPOINT")
	return endpoint != "" && whyOff() == ""
}

// collector is where spans go.
type collector struct {
	url  *url.URL
	grpc bool
}

// findCollector checks what the exporters would not: given no endpoint or a bad one, they send to a default.
func findCollector() (c collector, err error) {
	endpoint, name := setting("ENDPOINT")
	if c.url, err = url.Parse(endpoint); err != nil || c.url.Hostname() == "" || c.url.Scheme != "http" && c.url.Scheme != "https" {
		return c, api.Fail(api.Misused, "no span was sent, since %s has no URL that starts with https:// or http://; set it to your collector's", name)
	}
	protocol, protocolName := setting("PROTOCOL")
	switch strings.ToLower(protocol) {
	case "grpc":
		c.grpc = true
	case "", "http/protobuf":
		if c.url.Path = cmp.Or(c.url.Path, "/"); name == "OTEL_EXPORTER_OTLP_ENDPOINT" {
			c.url = c.url.JoinPath("v1/traces")
		}
	default:
		return c, api.Fail(api.Misused, "no span was sent, since %s is %q; set it to http/protobuf or grpc", protocolName, protocol)
	}
	return c, nil
}

// String leaves out the parts of the URL that may hold a secret.
func (c collector) String() string { return c.url.Scheme + "://" + c.url.Host }

// exporter returns one that does not retry, since the next export starts where a failed one stopped.
func (c collector) exporter(ctx context.Context) (sdk.SpanExporter, error) {
	if c.grpc {
		return otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(c.url.String()), otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{}))
	}
	return otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(c.url.String()), otlptracehttp.WithRetry(otlptracehttp.RetryConfig{}))
}
