package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"

	"clawrun/browser"
	"clawrun/browser/call"
	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
)

// showLink passes a link to the user. A whole agent opens one to sign in, which must happen in the user's own browser, and by their choice.
func showLink(args []string) (int, error) {
	if len(args) != 1 || !strings.HasPrefix(args[0], "https://") && !strings.HasPrefix(args[0], "http://") {
		return 1, errors.New("here xdg-open takes one http or https URL, and shows it to the user")
	}
	if reply, err := api.AskBroker(api.BrokerRequest{Link: args[0]}); err != nil || reply.NotGranted {
		return 1, errors.New("open this link in your browser: " + display.Harmless(args[0]))
	}
	return 0, nil
}

// xdgOpen shows a web page in the managed browser.
func xdgOpen(args []string) (int, error) {
	if safefs.FileType(api.AgentDir) != 0 {
		return showLink(args)
	} else if len(args) != 1 {
		return 1, errors.New("here xdg-open takes one http or https URL, and opens it in the managed browser")
	}
	const actionFailed = 4 // This is the real xdg-open's exit status.
	// An empty URL would mean "no page", so it is sent as a blank, which is refused.
	open := api.Request{Version: api.Version, Browse: &api.Browse{Call: call.Request{Verb: call.Open, URL: cmp.Or(args[0], " ")}}}
	broker, err := api.CallBroker(api.BrokerRequest{History: &open})
	if err != nil {
		return actionFailed, err
	}
	defer broker.Close()
	for {
		switch reply, _, err := broker.Receive(); {
		case err != nil:
			return actionFailed, errors.New("clawrund ended before it had opened the page; `clawrun log` starts it again")
		case reply.History == nil:
		case reply.History.Failure != nil:
			return actionFailed, reply.History.Failure
		case reply.History.Done:
			return 0, nil
		}
	}
}

// fetch runs the tool fetch_page. The daemon starts it in the sandbox, so that the network rules apply.
func fetch(args []string) (int, error) {
	if len(args) != 1 {
		return 1, errors.New("give `clawrun browser fetch_page` one address")
	}
	return 0, json.NewEncoder(os.Stdout).Encode(browser.Fetch(context.Background(), args[0]))
}
