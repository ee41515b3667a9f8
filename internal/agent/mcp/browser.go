package mcp

import (
	"context"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"clawrun/browser/call"
	"clawrun/internal/api"
)

type located struct {
	URL string `json:"url" jsonschema:"an http or https URL"`
}

type loggedIn struct {
	LoggedIn bool `json:"logged_in,omitempty" jsonschema:"use the managed profile's cookies, which the user may have to confirm"`
}

type page struct {
	URL string `json:"url,omitempty" jsonschema:"an http or https URL to load; without it, the page that open_browser loaded or the last tool left"`
	loggedIn
}

func (p page) request() call.Request { return call.Request{URL: p.URL, LoggedIn: p.LoggedIn} }

func (l located) request() call.Request { return call.Request{URL: l.URL} }

type searchInput struct {
	Query string `json:"query" jsonschema:"the words to search for"`
}

func (in searchInput) request() call.Request { return call.Request{Query: in.Query} }

type labelled struct {
	Name     string `json:"name" jsonschema:"the label that the page shows for it"`
	Selector string `json:"selector,omitempty" jsonschema:"a CSS selector, to use instead of the label"`
}

type extractInput struct {
	page
	Fields []struct {
		labelled
		Attribute string `json:"attribute,omitempty" jsonschema:"to read instead of the text, such as href"`
	} `json:"fields"`
}

func (in extractInput) request() call.Request {
	request := in.page.request()
	for _, field := range in.Fields {
		request.Fields = append(request.Fields, call.Field{Name: field.Name, Selector: field.Selector, Attribute: field.Attribute})
	}
	return request
}

type fillInput struct {
	page
	Fields []struct {
		labelled
		Value string `json:"value" jsonschema:"the text, an option's label, or true or false for a checkbox"`
	} `json:"fields"`
}

func (in fillInput) request() call.Request {
	request := in.page.request()
	for _, field := range in.Fields {
		request.Fields = append(request.Fields, call.Field{Name: field.Name, Selector: field.Selector, Value: field.Value})
	}
	return request
}

type expandInput struct {
	page
	Target      string `json:"target,omitempty" jsonschema:"the exact text of the control"`
	Selector    string `json:"selector,omitempty" jsonschema:"its CSS selector, instead of target"`
	FollowLinks bool   `json:"allow_same_origin_links,omitempty" jsonschema:"follow it if it is a link to the same site"`
}

func (in expandInput) request() call.Request {
	return call.Request{URL: in.URL, LoggedIn: in.LoggedIn, Target: in.Target, Selector: in.Selector, FollowLinks: in.FollowLinks}
}

type screenshotInput struct {
	page
	FullPage bool `json:"full_page,omitempty"`
}

func (in screenshotInput) request() call.Request {
	return call.Request{URL: in.URL, LoggedIn: in.LoggedIn, FullPage: in.FullPage}
}

type downloadInput struct {
	located
	loggedIn
}

func (in downloadInput) request() call.Request {
	return call.Request{URL: in.URL, LoggedIn: in.LoggedIn}
}

type openInput struct {
	URL      string `json:"url,omitempty" jsonschema:"an http or https page to show to the user"`
	Headless bool   `json:"headless,omitempty"`
	Host     string `json:"host,omitempty" jsonschema:"another machine, of those in the profile's browser.hosts"`
}

func (in openInput) request() call.Request {
	return call.Request{URL: in.URL, Headless: in.Headless, Host: in.Host}
}

type nothing struct{}

func (nothing) request() call.Request { return call.Request{} }

type browserInput interface{ request() call.Request }

func (s server) browse(verb call.Verb, in browserInput) (call.Answer, error) {
	request := in.request()
	request.Verb = verb
	as, err := s.Own()
	if err != nil {
		return call.Answer{}, err
	}
	return s.Daemon.Browse(api.Browse{Call: request, As: as})
}

func addTool[In browserInput](m *mcp.Server, s server, verb call.Verb, readOnly bool, description string) error {
	hints := &mcp.ToolAnnotations{ReadOnlyHint: readOnly, DestructiveHint: new(false), OpenWorldHint: new(true)}
	return add(m, func(_ context.Context, in In) (call.Result, error) {
		answer, err := s.browse(verb, in)
		if err != nil {
			return call.Result{}, err
		}
		return *answer.Result.Complete(), nil
	}, string(verb), hints, description)
}

func addStep[In browserInput](m *mcp.Server, s server, verb call.Verb, description string) error {
	hints := &mcp.ToolAnnotations{IdempotentHint: verb == call.Close, DestructiveHint: new(verb == call.Close), OpenWorldHint: new(verb == call.Open)}
	return add(m, func(_ context.Context, in In) (call.State, error) {
		answer, err := s.browse(verb, in)
		if err != nil {
			return call.State{}, err
		} else if verb == call.Close && answer.State.Closed == nil {
			answer.State.Notes = append(answer.State.Notes, "no managed browser was found, so nothing was closed; do not look for another")
		}
		return *answer.State, nil
	}, string(verb)+"_browser", hints, description)
}

func (s server) addBrowser(m *mcp.Server) error {
	return errors.Join(
		addTool[located](m, s, call.FetchPage, true, "Return a page's readable text, with no browser and never logged in. Try this first."),
		addTool[searchInput](m, s, call.SearchWeb, true, "Return candidate pages from the user's search service. None is opened."),
		addTool[page](m, s, call.InspectPage, true, "Load a page in the managed browser, and return its text, headings, buttons, fields and links."),
		addTool[extractInput](m, s, call.ExtractFields, true, "Read named values off a page, each with its source. What is not found is listed, and never guessed."),
		addTool[expandInput](m, s, call.ExpandReadonly, true, `Press one control that shows more, such as a FAQ entry, a tab or "load more", and return the new text. `+
			"The page can send nothing but GET meanwhile, and cannot leave. If it is blocked, stop and ask the user."),
		addTool[screenshotInput](m, s, call.Screenshot, true, "Return a picture of a page."),
		addTool[page](m, s, call.ReadConsole, true, "Return a page's console messages, uncaught errors and failed requests since it loaded, each with its source. "+
			"Use it when a page is blank or misbehaves."),
		addTool[fillInput](m, s, call.FillForm, false, "Fill in a form and stop before submitting. Returns what each field holds, and the risks. The user may have to confirm the call."),
		addTool[downloadInput](m, s, call.Download, false, "Save a file in the folder of downloads. The user may have to confirm the call."),
		addStep[openInput](m, s, call.Open, "Start the managed browser, which is yours and never the user's own, or use the one that runs."),
		addStep[nothing](m, s, call.Close, "End the managed browser, and nothing else. The user's own browser is out of reach."))
}
