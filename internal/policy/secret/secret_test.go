package secret

import (
	"strings"
	"testing"
)

func TestVariables(t *testing.T) {
	token := "ghp_" + strings.Repeat("a", 36)
	for want, variables := range map[bool][]string{
		true: {
			"GITHUB_TOKEN=x", "ANTHROPIC_API_KEY=x", "PGPASSWORD=x", "MYSQL_PWD=x", "npm_config__authToken=x", "AWS_ACCESS_KEY_ID=x", "BW_SESSION=x",
			"DATABASE_URL=postgres://me:x@db/app", "GOPROXY=https://x@proxy.example.com", "ANYTHING=" + token, "GIT_CONFIG_VALUE_0=Authorization: Basic eA==",
		},
		false: {
			"PWD=/a", "OLDPWD=/a", "PATH=/bin", "GIT_AUTHOR_NAME=x", "GIT_CONFIG_KEY_0=user.name", "TOKENIZERS_PARALLELISM=no", "MAX_TOKENS=100",
			"KEYBOARD=us", "USE_AUTH=true", "API_KEY=", "NEXT_PUBLIC_MAPS_KEY=x", "REMOTE=ssh://git@example.com/a", "https_proxy=http://me:x@proxy:3128",
		},
	} {
		for _, variable := range variables {
			if name, value, _ := strings.Cut(variable, "="); InVariable(name, value) != want {
				t.Errorf("%s being a secret is not %t", variable, want)
			}
		}
	}
}

func TestRedact(t *testing.T) {
	for line, want := range map[string]string{
		"//r.example.com/:_authToken=abc\n":                        "",
		"//r.example.com/:_authToken=${NPM_TOKEN}\n":               "//r.example.com/:_authToken=${NPM_TOKEN}\n",
		"always-auth=true\n":                                       "always-auth=true\n",
		"index-url = https://me:abc@example.com/simple\n":          "index-url = https://example.com/simple\n",
		"\textraheader = AUTHORIZATION: basic abc\n":               "",
		"\tsigningkey = ABCDEF\n":                                  "\tsigningkey = ABCDEF\n",
		`mine = { index = "x", token = "abc" }`:                    `mine = { index = "x", token = "" }`,
		`{"env": {"API_KEY": "a\"bc", "MODEL": "x"}, "token": 12}`: `{"env": {"API_KEY": "", "MODEL": "x"}, "token": 12}`,
		"<password>\n  abc\n</password>":                           "<password></password>",
		`args = ["--api-key", "abc", "--port", "1"]`:               `args = ["--api-key", "", "--port", "1"]`,
		"  npmAuthToken: abc\n":                                    "",
		"<username>me</username><password>abc</password>":          "<username>me</username><password></password>",
		`<add key="ClearTextPassword" value="abc" />`:              `<add key="ClearTextPassword" value="" />`,
		`BUNDLE_GEMS__EXAMPLE__COM: "me:abc"`:                      `BUNDLE_GEMS__EXAMPLE__COM: ""`,
	} {
		if got := string(Redact([]byte(line))); got != want {
			t.Errorf("%q became %q, want %q", line, got, want)
		}
	}
}

func TestMask(t *testing.T) {
	for text, want := range map[string]string{
		`API_TOKEN=abc123 make`:                                        `API_TOKEN=[redacted] make`,
		`login --password 'a b' --user me`:                             `login --password '[redacted]' --user me`,
		`curl -H "Authorization: Bearer abc" -u me:pw x`:               `curl -H "Authorization: Bearer [redacted]" -u me:[redacted] x`,
		`curl -H 'X-Api-Key: abc' https://a.example/?x=1&token=b`:      `curl -H 'X-Api-Key: [redacted]' https://a.example/?x=1&token=[redacted]`,
		`mysql -uroot -ppw app; sshpass -p pw ssh -p 22 x; mkdir -p a`: `mysql -uroot -p[redacted] app; sshpass -p [redacted] ssh -p 22 x; mkdir -p a`,
		`psql postgres://me:pw@db/app`:                                 `psql postgres://[redacted]@db/app`,
		`psql postgres://me@host:p@ss:w@db/app`:                        `psql postgres://[redacted]@db/app`,
		`psql postgresql://me@db:5432/app?password=pw&sslmode=require`: `psql postgresql://me@db:5432/app?password=[redacted]&sslmode=require`,
		`PGPASSWORD=pw psql "host=db password=pw"`:                     `PGPASSWORD=[redacted] psql "host=db password=[redacted]"`,
		"use ghp_" + strings.Repeat("a", 36):                           "use [redacted]",
		`TOKEN=$OTHER sort(key=len); git log --author=me`:              `TOKEN=$OTHER sort(key=len); git log --author=me`,
	} {
		if got := Mask(text); got != want || Mask(got) != got {
			t.Errorf("Mask(%q) = %q, and then %q; want %q", text, got, Mask(got), want)
		}
	}
}
