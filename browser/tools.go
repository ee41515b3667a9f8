package browser

import (
	"context"

	"clawrun/browser/call"
	"clawrun/browser/internal/bounds"
	"clawrun/browser/internal/web"
)

// FetchTime bounds a Fetch, with its reading of the page, for a caller that can end it.
const FetchTime = bounds.LoadTime + bounds.ScriptTime

// Fetch returns a page's readable text, with no browser and no cookies. It connects
// from the calling process, so call it in the sandbox whose rules are to hold.
func Fetch(ctx context.Context, address string) *call.Result { return web.Fetch(ctx, address) }

// Search returns candidates from the user's search service, which is searxng or brave. env is the
// user's, and holds the key. Only the query is the agent's, so this runs outside the sandbox.
func Search(ctx context.Context, service, endpoint string, env []string, query string) *call.Result {
	return web.Search(ctx, service, endpoint, env, query)
}

// Show opens a page in a tab of the profile's, and the tools go on from it. Unless mayDownload, what that tab downloads is dropped.
func (b *Browser) Show(ctx context.Context, url string, mayDownload bool) error {
	return b.driver.Show(ctx, url, mayDownload)
}

// Use runs a tool that needs the browser. The caller has checked the request, and its level.
func (b *Browser) Use(ctx context.Context, request call.Request) (*call.Result, error) {
	return b.driver.Use(ctx, request)
}
