package profiles

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"clawrun/internal/base/safefs"
)

// Rule admits some requests to a host. A host that has rules gets only the requests that one of them admits.
type Rule struct {
	// Host is a name, which may begin with "*.", and its port unless that is 443. At localhost it always has one.
	Host    string   `toml:"host" json:"host"`
	Methods []string `toml:"methods,omitempty" json:"methods,omitempty"`
	Paths   []string `toml:"paths,omitempty" json:"paths,omitempty"`
	// ResponseType and ResponseSchema declare the answer. The schema is a file, whose path is absolute once the profile is loaded.
	ResponseType   string `toml:"response_type,omitempty" json:"response_type,omitempty"`
	ResponseSchema string `toml:"response_schema,omitempty" json:"response_schema,omitempty"`
	// Schema is what that file held when the profile was loaded.
	Schema string `toml:"-" json:"-"`
	// Source is where the rule is written, as FILE:LINE.
	Source string `toml:"-" json:"source,omitempty"`
	// Narrows marks a rule of a workspace's file. A request must pass those and the profile's, and they admit no host.
	Narrows bool `toml:"-" json:"narrows,omitempty"`
	// Ceiling marks a rule of an administrator's, which narrows too. A request must pass those apart from a workspace's.
	Ceiling bool `toml:"-" json:"ceiling,omitempty"`
}

const rulesKey = "network.rules"

// methods has those of HTTP and WebDAV, and the PURGE of caches.
var methods = strings.Fields("GET HEAD POST PUT PATCH DELETE OPTIONS TRACE QUERY PURGE PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH")

// noteRule keeps the line of a key that has just been read, if it begins a rule or belongs to one.
func (f *file) noteRule(beginsTable bool, key string) {
	if name, inRule := strings.CutPrefix(key, rulesKey+"."); inRule && f.ruleLines != nil {
		f.ruleLines[len(f.ruleLines)-1][name] = f.lines[key]
	} else if beginsTable && key == rulesKey {
		f.ruleLines = append(f.ruleLines, map[string]int{"": f.lines[key]})
	}
}

// ruleProblem reports a fault at a key of the file's rule number at, or at the rule if it lacks that key.
func (f *file) ruleProblem(at int, key, value string, cause error) error {
	line := cmp.Or(f.ruleLines[at][key], f.ruleLines[at][""])
	if value != "" {
		key += " " + strconv.Quote(value)
	}
	return fmt.Errorf("%s:%d: %s: %s %w", f.source, line, rulesKey, key, cause)
}

// checkRules brings each rule into its one spelling.
func (f *file) checkRules() error {
	if len(f.Network.Rules) != len(f.ruleLines) {
		return f.problem(rulesKey, "", "%s must be %s", rulesKey, f.takes(rulesKey))
	}
	for at := range f.Network.Rules {
		rule, lines := &f.Network.Rules[at], f.ruleLines[at]
		rule.Source = fmt.Sprintf("%s:%d", f.source, lines[""])
		texts := []string{rule.Host, rule.ResponseType, rule.ResponseSchema}
		for _, field := range []struct {
			key    string
			values []string
			clean  func(string) (string, error)
		}{
			{"host", texts[:1], cleanRuleHost}, {"methods", rule.Methods, cleanMethod}, {"paths", rule.Paths, cleanURLPath},
			{"response_type", texts[1:2], cleanMediaType}, {"response_schema", texts[2:], cleanSchemaPath},
		} {
			if lines[field.key] == 0 && field.key != "host" {
				continue
			} else if len(field.values) == 0 {
				return f.ruleProblem(at, field.key, "", errors.New("is empty; list some, or leave the key out to admit all"))
			}
			for i, written := range field.values {
				var err error
				if field.values[i], err = field.clean(written); err != nil {
					return f.ruleProblem(at, field.key, written, err)
				}
			}
		}
		rule.Host, rule.ResponseType, rule.ResponseSchema = texts[0], texts[1], texts[2]
		if kind := rule.ResponseType; rule.ResponseSchema != "" && kind != "" && !strings.HasSuffix(kind, "/json") && !strings.HasSuffix(kind, "+json") {
			return f.ruleProblem(at, "response_type", kind, errors.New(`is not JSON, so no schema can describe it; use "application/json", or remove response_schema`))
		}
	}
	return nil
}

func cleanRuleHost(written string) (string, error) {
	if written == "" {
		return "", errors.New(`is missing; add one, like host = "api.example.com"`)
	}
	name, digits, hasPort := strings.Cut(written, ":")
	if _, err := netip.ParseAddr(name); err == nil || strings.HasPrefix(written, "[") {
		return "", errors.New("is an address; use the server's name, or localhost:PORT for one on this machine")
	}
	name, err := Domain(name)
	if err != nil || strings.Contains(digits, "/") {
		return "", errors.New("is not a host; write it like api.example.com, *.example.com, example.com:8443 or localhost:3000, in ASCII, with no scheme or path")
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	switch {
	case hasPort && (err != nil || port == 0):
		return "", errors.New("has no valid port; use 1 to 65535")
	case name == "localhost" && !hasPort:
		return "", errors.New("needs a port; write it like localhost:3000")
	case !hasPort, port == 443 && name != "localhost":
		return name, nil
	case name[0] == '*':
		return "", errors.New("has both a * and a port; name each host")
	case port == 80 && name != "localhost":
		return "", errors.New("has the port of plain HTTP, which a rule covers only at localhost; leave the port out for HTTPS")
	}
	return fmt.Sprintf("%s:%d", name, port), nil
}

func cleanMethod(written string) (string, error) {
	if method := strings.ToUpper(written); slices.Contains(methods, method) {
		return method, nil
	}
	return "", fmt.Errorf("is not a method; use some of %s, or leave the key out to admit all", strings.Join(methods, ", "))
}

// cleanURLPath refuses a pattern that no normalised path could match.
func cleanURLPath(written string) (string, error) {
	decoded, err := url.PathUnescape(written)
	switch {
	case !strings.HasPrefix(written, "/"):
		return "", errors.New(`does not begin with /; write it like "/repos/me/*"`)
	case strings.ContainsAny(written, "?#"):
		return "", errors.New("has a query or a fragment, which rules do not compare; remove that part")
	case strings.Contains(written, "**"), strings.ContainsAny(written, "{}"):
		return "", errors.New("has ** or a brace; the only pattern is a single *, for any part of one segment or, at the end, for all the rest")
	case err != nil:
		return "", errors.New("has a % that encodes nothing; write it as %25")
	case strings.Count(decoded, "/") != strings.Count(written, "/"), strings.ContainsFunc(decoded, func(r rune) bool { return r == '\\' || r < ' ' }):
		return "", errors.New("has an encoded slash, a backslash or a control character, which servers read in different ways; only a rule without paths admits those")
	case strings.Contains(decoded, "//"), strings.Contains(decoded+"/", "/./"), strings.Contains(decoded+"/", "/../"):
		return "", errors.New("has //, . or .., which are gone from a path before it is compared; write it without them")
	}
	return written, nil
}

func cleanMediaType(written string) (string, error) {
	kind, parameters, err := mime.ParseMediaType(written)
	if err != nil || len(parameters) > 0 || !strings.Contains(kind, "/") || strings.Contains(strings.TrimSuffix(kind, "/*"), "*") {
		return "", errors.New(`is not a media type; write it like "application/json" or "image/*", with no charset`)
	}
	return kind, nil
}

func cleanSchemaPath(written string) (string, error) {
	if strings.Contains(written, "://") {
		return "", errors.New("is a URL, and clawrun fetches no schema; save it beside the profile, and name that file")
	}
	return cleanPath(written)
}

// readSchemas reads the files that the rules name. Those of a workspace's file must lie in the workspace, so that it cannot probe hidden ones.
func (f *file) readSchemas(ofWorkspace bool) error {
	for at := range f.Network.Rules {
		rule := &f.Network.Rules[at]
		if rule.Narrows = ofWorkspace; rule.ResponseSchema == "" {
			continue
		}
		dir, err := filepath.Abs(filepath.Dir(f.source))
		if err != nil {
			return err
		}
		name := rule.ResponseSchema
		if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
			name = filepath.Join(os.Getenv("HOME"), rest)
		} else if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		if ofWorkspace && !safefs.Within(safefs.Resolve(name, safefs.FileType).Path, safefs.Resolve(dir, safefs.FileType).Path) {
			err = errors.New("is outside the workspace, where a workspace's file cannot read; move the schema into it")
		} else {
			rule.Schema, err = readSchema(name)
		}
		if err != nil {
			return f.ruleProblem(at, "response_schema", name, err)
		}
		rule.ResponseSchema = name
	}
	return nil
}

func readSchema(name string) (string, error) {
	opened, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if safefs.IsMissing(err) {
		return "", errors.New("does not exist; create it, or correct the path, which is relative to the profile")
	} else if err != nil {
		return "", fmt.Errorf("cannot be opened (%w); make it readable", errors.Unwrap(err))
	}
	defer func() { _ = opened.Close() }()
	if info, err := opened.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", errors.New("is not a regular file; name a file that holds a JSON Schema")
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(opened, unicode.BOMOverride(transform.Nop)), largestFile+1))
	if err != nil {
		return "", fmt.Errorf("cannot be read (%w); save it as UTF-8", err)
	} else if len(text) > largestFile {
		return "", errors.New("is over 1 MiB, the most that a schema can be; keep only the definitions that this response needs")
	}
	if syntax, bad := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); bad {
		return "", fmt.Errorf("is not JSON; correct its line %d", 1+strings.Count(string(text[:max(0, syntax.Offset-1)]), "\n"))
	}
	return string(text), nil
}

// addRules counts the rules' schemas among the profile's files, so that a change to one is guarded as a change to the profile is.
func (p *Profile) addRules(rules []Rule) {
	p.Network.Rules = slices.Concat(p.Network.Rules, rules)
	for _, rule := range rules {
		if rule.ResponseSchema != "" {
			p.Files = add(p.Files, []string{rule.ResponseSchema})
		}
	}
}
