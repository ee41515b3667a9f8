package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"

	"clawrun/browser"
	"clawrun/browser/call"
	"clawrun/internal/api"
	"clawrun/internal/client"
)

// xdgOpen shows a web page in the managed browser.
func xdgOpen(args []string) (int, error) {
	if len(args) != 1 {
		return 1, errors.New("here xdg-open takes one http or https URL, and opens it in the managed browser")
	}
	if _, err := (client.Client{Inside: true}).Ask(api.Request{Browse: &api.Browse{Call: call.Request{Verb: call.Open, URL: cmp.Or(args[0], " ")}}}, nil); err != nil {
		return 4, err // xdg-open's own for "the action failed"
	}
	return 0, nil
}

// fetch is fetch_page, which the daemon starts inside.
func fetch(args []string) (int, error) {
	if len(args) != 1 {
		return 1, errors.New("use `clawrun browser fetch_page URL`")
	}
	return 0, json.NewEncoder(os.Stdout).Encode(browser.Fetch(context.Background(), args[0]))
}
