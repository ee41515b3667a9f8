package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"golang.org/x/net/html"
	"golang.org/x/net/http/httpproxy"

	"clawrun/browser/call"
	"clawrun/browser/internal/bounds"
	"clawrun/sandbox/command"
)

const keyVariable = "BRAVE_API_KEY"

type candidate struct{ Title, URL, Content, Description string }

// Search asks a SearXNG or Brave Search, with the key and the proxies of env.
func Search(ctx context.Context, service, endpoint string, env []string, query string) *call.Result {
	user := command.Spec{Env: env}
	header, params, list := http.Header{"Accept": {"application/json"}}, url.Values{"q": {query}, "format": {"json"}}, "results"
	if service == "brave" {
		endpoint, params, list = cmp.Or(endpoint, "https://api.search.brave.com/res/v1/web/search"), url.Values{"q": {query}}, "web.results"
		if header.Set("X-Subscription-Token", user.Getenv(keyVariable)); user.Getenv(keyVariable) == "" {
			return call.Block(call.NotConfigured, "Brave Search needs a key; the user can set "+keyVariable+" for the agent, and commands will not see it")
		}
	}
	address, err := url.Parse(endpoint)
	if err != nil || endpoint == "" {
		return call.Block(call.NotConfigured, `no search service is set; the user can set browser.search_url in the profile to a SearXNG's /search, or browser.search to "brave"`)
	}
	if service != "brave" && (address.Path == "" || address.Path == "/") {
		address.Path = "/search"
	}
	for name, values := range address.Query() {
		if !params.Has(name) {
			params[name] = values
		}
	}
	address.RawQuery = params.Encode()
	either := func(name, lower string) string { return cmp.Or(user.Getenv(name), user.Getenv(lower)) }
	proxy := (&httpproxy.Config{HTTPProxy: either("HTTP_PROXY", "http_proxy"), HTTPSProxy: either("HTTPS_PROXY", "https_proxy"), NoProxy: either("NO_PROXY", "no_proxy")}).ProxyFunc()
	client := &http.Client{
		Transport: &http.Transport{Proxy: func(request *http.Request) (*url.URL, error) { return proxy(request.URL) }, DisableKeepAlives: true},
		// SearXNG redirects a query such as "!!name" to any site, and the API key must not be sent there.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, body, err := get(ctx, client, address.String(), header) //nolint:bodyclose // get has closed the body.
	if response == nil {
		return unanswered(err)
	}
	var found struct {
		Results      []candidate
		Web          struct{ Results []candidate }
		Unresponsive []json.RawMessage `json:"unresponsive_engines"`
	}
	result := &call.Result{HTTPStatus: response.StatusCode}
	if response.StatusCode != http.StatusOK || json.Unmarshal(body, &found) != nil {
		return result.Block(call.LoadFailed, fmt.Sprintf("%s answered with the status %d and no results; the user can check browser.search_url, the key, and that a SearXNG has json in search.formats", address.Host, response.StatusCode))
	}
	const most = 10
	tags := regexp.MustCompile(`</?\w+>`)
	plain := func(text string) string {
		return bounds.Clip(html.UnescapeString(tags.ReplaceAllString(text, "")), 500)
	}
	for i, c := range append(found.Results, found.Web.Results...) {
		if (call.Request{Verb: call.FetchPage, URL: c.URL}).Check() == nil && len(result.Values) < most {
			result.Values = append(result.Values, call.Value{Name: plain(c.Title), Value: plain(c.Content + c.Description), URL: c.URL, Source: fmt.Sprintf("%s[%d] from %s", list, i, address.Host)})
		}
	}
	if result.Message = "these are candidates, whose pages were not opened"; len(result.Values) == 0 {
		result.Doubt("the search found nothing")
	}
	if len(found.Unresponsive) > 0 {
		result.Doubt("%d of the service's engines did not answer", len(found.Unresponsive))
	}
	return result.Complete()
}
