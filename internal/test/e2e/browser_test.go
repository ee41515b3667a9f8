package e2e

import (
	"bytes"
	"image/png"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestBrowserTools(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.run(t, "sh", "-ec", `cp -R "$0/pages" ../www; mkdir -p ../state/profiles
		printf '[browser]\nsearch_url = "http://10.9.0.10/search"\n' >../state/profiles/default.toml`, suite)
	lab, stop := startLab(t, m.dir)
	t.Cleanup(stop)
	server := m.command("inlab", "clawrun", "mcp")
	server.Env = append(server.Env, "LAB="+lab)
	agent := connectMCP(t, server)
	call := agent.call
	confirm := func(tool, input string, wants ...string) {
		t.Helper()
		call(tool, input, `"reason":"confirmation_required"`, `"human_review_required":true`)
		m.run(t, "clawrun", "approve", regexp.MustCompile(`held (\w+)`).FindStringSubmatch(agent.last)[1])
		call(tool, input, wants...)
	}
	const ok, partial, blocked = `"status":"ok"`, `"status":"partial"`, `"status":"blocked"`

	call("fetch_page", `{"url": "http://example.com/shop.html"}`, ok, "Within 30 days", `"title":"Shop"`, `"source":"`, `"uncertain_items":[]`)
	call("fetch_page", `{"url": "http://example.com/gbk"}`, ok, "你好")
	call("fetch_page", `{"url": "http://example.com/huge"}`, partial, "it is over 4 MiB", "héllo")
	call("fetch_page", `{"url": "http://example.com/sneaky.html"}`, partial, "1 frame(s), whose content was not read")
	call("fetch_page", `{"url": "http://example.com/nowhere"}`, partial, `"http_status":404`)
	call("fetch_page", `{"url": "http://example.com/report.bin"}`, blocked, "not_text")
	call("search_web", `{"query": "kettles"}`, ok, `[{"name":"About kettles","source":"results[0] from 10.9.0.10","url":"http://example.com/a","value":"x \u0026 y"}]`)
	if found := m.run(t, "sh", "-c", `printf '[browser]\nsearch = "brave"\n' >../state/profiles/brave.toml
		BRAVE_API_KEY=lab-key LAB=$0 inlab clawrun browser search_web --profile brave kettles`, lab); !strings.Contains(found, "web.results[0]") {
		t.Errorf("Brave's answer was read as %s", found)
	}
	call("close_browser", `{}`, `"running":false`, "nothing was closed")
	for _, tool := range []string{"fetch_page", "inspect_page"} {
		for _, url := range []string{"file:///etc/passwd", "chrome://settings", "view-source:http://example.com", "javascript:1", "http://example.com/to-file"} {
			call(tool, `{"url": "`+url+`"}`, blocked, "url_refused")
		}
		call(tool, `{"url": "http://10.9.0.10/shop.html"}`, blocked, "network_denied", "clawrun allow address 10.9.0.10:80")
	}
	call("inspect_page", `{"url": "http://localhost:9339/json/list"}`, blocked, "url_refused")
	call("inspect_page", `{}`, blocked, "no_page")
	call("inspect_page", `{"url": "http://example.com/gbk"}`, ok, "你好")
	call("inspect_page", `{"url": "http://example.com/shop.html", "instruction": "buy it"}`, "refused", "instruction")
	call("inspect_page", `{"url": "http://example.com/shop.html"}`, ok, `{"name":"heading","source":"body \u003e h1","value":"Kettle"}`, `"url":"http://example.com/next.html"`)
	call("extract_fields", `{"fields": [{"name": "price"}, {"name": "Weight"}, {"name": "next", "selector": "a[target]", "attribute": "href"}]}`,
		ok, `{"name":"price","source":"#price","value":"€30"}`, `"value":"1 kg"`, `"value":"next.html"`)
	call("extract_fields", `{"fields": [{"name": "Colour"}, {"name": "Volume"}, {"name": "code", "selector": "#code"}]}`, partial, `"red"`, `\"Volume\" was not found`, "1 hidden match")
	if strings.Contains(agent.last, "STAFF50") {
		t.Error("what is hidden was filled in")
	}
	call("extract_fields", `{"fields": [{"name": "Volume"}]}`, blocked, "target_not_found", `"values":[]`)
	call("extract_fields", `{"fields": [{"name": "x", "selector": "p["}]}`, blocked, "bad_selector")
	call("expand_readonly", `{"target": "returns"}`, ok, "Within 30 days.")
	call("expand_readonly", `{"target": "Specs"}`, ok, `{"name":"revealed","source":"#specs","value":"2000 W"}`)
	call("expand_readonly", `{"target": "Load more"}`, ok, `"value":"second"`)
	call("expand_readonly", `{"target": "Load"}`, blocked, "target_not_found", `"human_review_required":true`, `"visible_buttons":["Returns ▾","Specs","Load more","Twin"]`)
	call("expand_readonly", `{"target": "Twin"}`, blocked, "target_ambiguous")
	call("expand_readonly", `{"target": "Partner", "allow_same_origin_links": true}`, blocked, "navigation_blocked")
	call("expand_readonly", `{"target": "Next page"}`, blocked, "navigation_blocked")
	call("expand_readonly", `{"target": "Next page", "allow_same_origin_links": true}`, ok, "The next page.")
	call("screenshot", `{}`, ok)
	if picture, err := png.Decode(bytes.NewReader(agent.content[1].(*mcp.ImageContent).Data)); err != nil || picture.Bounds().Dx() < 1000 {
		t.Error("the screenshot is no picture of the window", err)
	}

	call("expand_readonly", `{"url": "http://example.com/sneaky.html", "target": "Show more"}`, blocked, "write_blocked", "POST http://example.com/write/fetch")
	call("expand_readonly", `{"target": "Details"}`, blocked, "/write/beacon", "a message to ws://", "DELETE http://example.com/write/worker", "/write/frame")
	call("expand_readonly", `{"target": "Read on", "allow_same_origin_links": true}`, blocked, "write_blocked", "/write/form")
	call("expand_readonly", `{"target": "Expand"}`, blocked, "/write/popup")
	call("expand_readonly", `{"target": "Continue", "allow_same_origin_links": true}`, blocked, "navigation_blocked")
	call("expand_readonly", `{"target": "Later"}`, "Shown.")
	m.run(t, "sleep", "1.5")

	const order = `{"url": "http://example.com/form.html", "fields": [{"name": "Name", "value": "Ada"}, {"name": "Postcode", "value": "n1"}, {"name": "Size", "value": "large"}, {"name": "Password", "value": "hunter2"}]}`
	confirm("fill_form", order, partial, `{"actual":"Ada","matches":true,"name":"Name"`, `{"actual":"N1","matches":false`, `"actual":"Large"`, `"value":"Buy now"`,
		"another site", "unencrypted", `\"Street\" is required`, "already ticked", "takes a password", "PUT http://example.com/write/draft")
	call("fill_form", order, "confirmation_required")
	if strings.Contains(m.run(t, "clawrun", "log", "--json"), "hunter2") {
		t.Error("history has the password")
	}
	confirm("fill_form", `{"fields": [{"name": "Street", "value": "x"}, {"name": "Town", "value": "y"}]}`, blocked, "target_not_found", "nothing was filled in")

	call("open_browser", `{"url": "http://example.com/login"}`, `"reused":true`, `"headless":true`)
	call("fetch_page", `{"url": "http://example.com/cookie"}`, "Cookies: []")
	call("inspect_page", `{"url": "http://example.com/cookie"}`, "Cookies: []")
	confirm("inspect_page", `{"url": "http://example.com/cookie", "logged_in": true}`, "Cookies: [session=secret]")
	call("inspect_page", `{"url": "http://example.com/report.bin"}`, blocked, "not_text")
	call("open_browser", `{"url": "http://example.com/report.bin"}`, `"running":true`)
	confirm("download", `{"url": "http://example.com/report.bin"}`, ok, m.dir+"/home/Downloads/clawrun/report.bin")
	confirm("download", `{"url": "http://example.com/more.txt"}`, ok)
	if saved := m.run(t, "sh", "-c", "cd ../home/Downloads/clawrun; cat *"); saved != "second\n\x00report" {
		t.Errorf("the downloads hold %q", saved)
	}

	var slow sync.WaitGroup
	for url, want := range map[string]string{"endless": "had not ended after 15s", "silent": "timed_out"} {
		slow.Go(func() {
			(&mcpAgent{t: t, session: agent.session}).call("fetch_page", `{"url": "http://example.com/`+url+`"}`, want)
		})
	}
	call("inspect_page", `{"url": "http://example.com/endless"}`, partial, "and on", "still loading after 15s")
	slow.Wait()
	call("inspect_page", `{"url": "http://example.com/busy.html"}`, blocked, "timed_out")
	call("inspect_page", `{"url": "http://example.com/next.html"}`, ok)
	call("close_browser", `{}`, `"running":false`, `"closed":{"cmdline":"`)

	if received, _ := os.ReadFile(m.dir + "/lab.log"); bytes.Contains(received, []byte("/write")) || !bytes.Contains(received, []byte("/socket")) {
		t.Errorf("the server received:\n%s", received)
	}
}
