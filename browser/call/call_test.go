package call

import (
	"errors"
	"strings"
	"testing"
)

func TestEachVerbHasItsLevel(t *testing.T) {
	for level, verbs := range map[int][]Verb{
		1: {Status, Close, FetchPage, SearchWeb},
		2: {Open, Restart, Clean, InspectPage, ExtractFields, ExpandReadonly, Screenshot},
		3: {FillForm, Download},
	} {
		for _, verb := range verbs {
			if plain, loggedIn := (Request{Verb: verb}).Level(), (Request{Verb: verb, LoggedIn: true}).Level(); plain != level || loggedIn != 3 {
				t.Errorf("%s has level %d, and %d when logged in; want %d and 3", verb, plain, loggedIn, level)
			}
		}
	}
}

func TestOnlyWebPagesAreOpened(t *testing.T) {
	for _, address := range []string{"file:///notes", "chrome://settings", "javascript:1", "http://", "example.com", " "} {
		if err := (Request{Verb: Open, URL: address}).Check(); !errors.Is(err, ErrScheme) {
			t.Errorf("%q gives %v", address, err)
		}
	}
	for _, address := range []string{"", "https://example.com", "http://localhost:8000/a?b"} {
		if err := (Request{Verb: Open, URL: address}).Check(); err != nil {
			t.Errorf("%q gives %v", address, err)
		}
	}
}

func TestABadRequestIsToldWhatItLacks(t *testing.T) {
	for want, request := range map[string]Request{
		"no verb":         {Verb: "click"},
		"needs a query":   {Verb: SearchWeb, Query: " "},
		"1 to 50 fields":  {Verb: FillForm},
		"has no name":     {Verb: ExtractFields, Fields: []Field{{Selector: "a"}}},
		"either a target": {Verb: ExpandReadonly, Target: "More", Selector: "a"},
		"is reserved":     {Verb: Open, Port: 80},
		"not a whole URL": {Verb: Download, URL: "localhost:8000"},
		"a shorter one":   {Verb: Open, URL: "https://example.com/" + strings.Repeat("a", 8<<10)},
	} {
		if err := request.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheStatusFollowsTheDoubts(t *testing.T) {
	var result Result
	if result.Complete().Status != OK {
		t.Errorf("with no doubt, it is %s", result.Status)
	}
	if result.Doubt("a frame was not read"); result.Complete().Status != Partial {
		t.Errorf("with a doubt, it is %s", result.Status)
	}
	if result.Block(WriteBlocked, "").Complete().Status != Blocked || !result.HumanReviewRequired {
		t.Errorf("after a blocked write, it is %+v", result)
	}
}
