package verbs

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"clawrun/browser/call"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
)

// fieldsFlag collects the fields of a repeated --field or --set flag.
type fieldsFlag struct {
	fields  *[]call.Field
	filling bool
}

func (fieldsFlag) String() string { return "" }

func (fieldsFlag) Type() string { return "field" }

func (f fieldsFlag) Set(written string) error {
	field, err := call.ParseField(written, f.filling)
	*f.fields = append(*f.fields, field)
	return err
}

func (a *app) browserTools() (verbs []*cobra.Command) {
	for _, tool := range []struct {
		verb         call.Verb
		takes, short string
	}{
		{call.FetchPage, "URL", "Print a page's readable text, with no browser and never logged in"},
		{call.SearchWeb, "QUERY...", "List candidates from the profile's search service"},
		{call.InspectPage, "[URL]", "List a page's text, headings, buttons, fields and links"},
		{call.ExtractFields, "[URL] --field NAME...", "Read named values off a page"},
		{call.ExpandReadonly, "[URL] --target TEXT", `Open a FAQ, a tab or "load more", while the page can send nothing`},
		{call.Screenshot, "[URL] -o FILE", "Save a picture of a page"},
		{call.ReadConsole, "[URL]", "List a page's console messages, uncaught errors and failed requests"},
		{call.FillForm, "[URL] --set NAME=VALUE...", "Fill in a form, and stop before submitting"},
		{call.Download, "URL", "Save a file in the folder of downloads"},
	} {
		request, picture, name := &call.Request{Verb: tool.verb}, "", string(tool.verb)
		verb := &cobra.Command{Use: name + " " + tool.takes, Short: tool.short}
		if first, _, two := strings.Cut(name, "_"); two {
			verb.Aliases = []string{first, strings.ReplaceAll(name, "_", "-")}
		}
		flags := verb.Flags()
		if request.Level() > 1 {
			flags.BoolVar(&request.LoggedIn, "logged-in", false, "use the managed profile's cookies, which is level 3")
		}
		if strings.HasPrefix(tool.takes, "[URL]") {
			verb.Long = tool.short + ".\nWithout a URL, it takes the page that open loaded or the last tool left."
		}
		switch tool.verb {
		case call.ExtractFields:
			flags.Var(fieldsFlag{&request.Fields, false}, "field", "a label on the page, or `NAME=SELECTOR[@ATTRIBUTE]`; can be repeated")
		case call.FillForm:
			flags.Var(fieldsFlag{&request.Fields, true}, "set", "`LABEL=VALUE`, or css:SELECTOR=VALUE; can be repeated")
		case call.ExpandReadonly:
			flags.StringVar(&request.Target, "target", "", "the `TEXT` of the control")
			flags.StringVar(&request.Selector, "selector", "", "its `CSS` selector instead")
			flags.BoolVar(&request.FollowLinks, "allow-same-origin-links", false, "follow it if it is a link to the same site")
		case call.Screenshot:
			flags.StringVarP(&picture, "output", "o", "screenshot.png", "the PNG `FILE` to write")
			flags.BoolVar(&request.FullPage, "full-page", false, "show more than the window")
		default:
		}
		verbs = append(verbs, a.browserVerb(verb, request, func(answer call.Answer) error { return a.printResult(answer.Result, picture) }))
	}
	return verbs
}

func (a *app) printResult(result *call.Result, picture string) error {
	if result.Image != nil {
		if err := os.WriteFile(picture, result.Image, 0o666); err != nil {
			return fmt.Errorf("cannot save the picture (%w); give -o a path that you can write", err)
		}
		result.Values = append(result.Values, call.Value{Name: "file", Value: picture, Source: "--output"})
	}
	if result.Reason == call.ConfirmationRequired {
		a.status = shell.ExitHeld
	} else if result.Status == call.Blocked {
		a.status = exitUnmet
	}
	if a.json {
		return a.printJSON(result.Complete())
	}
	field := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				fmt.Fprintf(a.out, "%s %s\n", a.paint(faint, fmt.Sprintf("%-10s", display.Harmless(name))), display.Harmless(value))
			}
		}
	}
	status := fmt.Sprint(result.Status, " ", result.Reason)
	if result.HumanReviewRequired {
		status += " human_review_required"
	}
	field("status", strings.TrimSpace(status))
	field("message", result.Message)
	field("url", result.URL)
	field("title", result.Title)
	for _, value := range result.Values {
		if value.Name == "request" && strings.Contains(value.Value, value.URL) {
			value.URL = ""
		}
		if value.Name != "text" {
			field(value.Name, strings.Join(strings.Fields(value.Value+" "+value.URL), " ")+"  # "+value.Source)
		}
	}
	for _, check := range result.FieldChecks {
		filled := fmt.Sprintf("%s = %q", check.Name, check.Actual)
		if !check.Matches {
			filled += fmt.Sprintf(", not %q", check.Wanted)
		}
		field("filled", filled+"  # "+check.Source)
	}
	field("buttons", strings.Join(result.VisibleButtons, " | "))
	field("not sent", result.BlockedRequests...)
	field("risk", result.Risks...)
	field("uncertain", result.UncertainItems...)
	for _, value := range result.Values {
		if value.Name == "text" {
			field("text", "# "+value.Source)
			for line := range strings.SplitSeq(value.Value, "\n") {
				fmt.Fprintln(a.out, display.Harmless(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "  ")))
			}
		}
	}
	return nil
}
