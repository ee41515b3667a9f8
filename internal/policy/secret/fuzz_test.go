package secret

import (
	"strings"
	"testing"
)

func FuzzMask(f *testing.F) {
	f.Add(`curl -u a:b --token "c" https://d:e@example.com/?key=f -H 'Authorization: Bearer g'`)
	f.Add("[a]\npassword = \"b\"\n<token>c</token>\n\"--secret\", \"d\"\nkey=\"auth\" value=\"e\"")
	token := "ghp_" + strings.Repeat("x", 36)
	f.Fuzz(func(t *testing.T, text string) {
		InVariable(text, text)
		text += " " + token + "\n"
		if strings.Contains(Mask(text), " "+token) || strings.Contains(string(Redact([]byte(text))), " "+token) {
			t.Fatal("a token stays")
		}
	})
}
