package syncer

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
)

func testPseudonyms(key string) *pseudonyms {
	p := &pseudonyms{key: []byte(key), known: map[string]string{}}
	p.learnHost(p.known, "thinkpad")
	p.learnAccounts("bin:x:2:2:bin:/bin:\nbob:x:501:501:Robert Tables,,,:/srv/people/b1:/bin/sh\ncarol:x:1001:1001::/home/carol:/bin/sh\n", 501)
	return p
}

// fill gives every string in a value the same text, and calls visit for each field that it passes.
func fill(v reflect.Value, with string, visit func(owner reflect.Type, field string)) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(with)
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), with, visit)
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes([]byte(with))
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), with, visit)
	case kind == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for i := range v.NumField() {
			name := v.Type().Field(i).Name
			visit(v.Type(), name)
			switch c, _ := classOf(v.Type(), name); {
			case c == private:
				fill(v.Field(i), "confidence", func(reflect.Type, string) {})
			case c == content:
				fill(v.Field(i), "printout", visit)
			case c != plain || v.Field(i).Kind() != reflect.String && v.Field(i).Type() != reflect.TypeFor[[]string]():
				fill(v.Field(i), with, visit)
			}
		}
	case kind == reflect.Map, kind == reflect.Interface, kind == reflect.Array:
		panic("the rewriter would copy a " + v.Type().String() + " as it is")
	}
}

func TestEveryFieldIsClassified(t *testing.T) {
	fill(reflect.ValueOf(&api.Operation{}).Elem(), "", func(owner reflect.Type, field string) {
		if _, listed := classOf(owner, field); !listed {
			t.Errorf("%v.%s has no class; say in fields whether it may leave the machine", owner, field)
		}
	})
}

func TestNoFieldKeepsANameOrAMessage(t *testing.T) {
	var op api.Operation
	fill(reflect.ValueOf(&op).Elem(), "carol@thinkpad /srv/people/b1/x", func(reflect.Type, string) {})
	encode := func(op api.Operation) string {
		data, err := json.Marshal(op)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	op.User, op.Requests[0].Host = "carol", "thinkpad"
	before := encode(op)
	if sent := encode(testPseudonyms("k").anonymize(op)); regexp.MustCompile(`carol|thinkpad|people|confidence|Y29uZmlk|printout`).MatchString(sent) || !strings.Contains(sent, "/x") {
		t.Errorf("anonymized, it is %s", sent)
	}
	if sent := encode(withoutContents(op)); strings.Contains(sent, "printout") || !strings.Contains(sent, "confidence") || !strings.Contains(sent, "carol") {
		t.Errorf("without contents, it is %s", sent)
	}
	if encode(op) != before {
		t.Error("the original has changed")
	}
}

func TestNamesInText(t *testing.T) {
	replace := testPseudonyms("k").replacerFor(api.Operation{User: "bob", Connections: []string{"db1:5432", "localhost:80", "/run/x.sock"}})
	digits := regexp.MustCompile(`-[0-9a-f]{12}`)
	for given, want := range map[string]string{
		"cat /srv/people/b1/notes /home/dave/x ~erin/y":                                                          "cat /home/user/notes /home/user/x ~user/y",
		"git config user.email Dave.O+x@mail.example.co.uk":                                                      "git config user.email user@host",
		"Signed-off-by: Robert Tables <rt@corp.test>":                                                            "Signed-off-by: user <user@host>",
		"git clone git@forge:bob/tool; ssh THINKPAD":                                                             "git clone user@host:user/tool; ssh host",
		"curl https://dave:pw@wiki.corp.test:8443/?u=d%40b.test":                                                 "curl https://user@host:8443/?u=user%40host",
		"psql -h db1 -Ubob; ping 10.1.2.3 fd00::1:2 build.corp":                                                  "psql -h host -Uuser; ping host host host",
		"curl http://[fd00::1]/ %2Fhome%2Fdave bob_old carols":                                                   "curl http://host/ %2Fhome%2Fuser user_old users",
		"file:///home/dave/x":                                                                                    "file:///home/user/x",
		"go test main.go bobbin /bin/sh .env.local react@18.2.0 12:30:45 http://localhost:80 127.0.0.1 std::vec": "",
	} {
		if want == "" {
			want = given
		}
		if got := digits.ReplaceAllString(replace(given), ""); got != want {
			t.Errorf("%s\ngives %s\n want %s", given, got, want)
		}
	}
}

func TestANameIsGoneWhateverSurroundsIt(t *testing.T) {
	replace, random := testPseudonyms("k").replacerFor(api.Operation{}), rand.New(rand.NewPCG(1, 2))
	parts := []string{"carol", "CAROL", "thinkpad", "/home/", "@", "://", "file://", ".com", " ", "%40", "~", "\xff", "é", ":", "1.2.3.4", ".", "x", "/"}
	for range 3000 {
		given := ""
		for range 1 + random.IntN(8) {
			given += parts[random.IntN(len(parts))]
		}
		if got := strings.ToLower(replace(given)); strings.Contains(got, "carol") || strings.Contains(got, "thinkpad") {
			t.Fatalf("%q gives %q", given, got)
		}
	}
}

func TestPseudonymsFollowTheKey(t *testing.T) {
	name := filepath.Join(t.TempDir(), "key")
	made, err := pseudonymKey(name)
	if err != nil || os.WriteFile(name, []byte("\ufeff"+string(made)+"\r\n"), 0o600) != nil {
		t.Fatal(err)
	}
	shared, err := pseudonymKey(name)
	one, same := testPseudonyms(string(made)), testPseudonyms(string(shared))
	if err != nil || one.person("bob") != same.person("Bob") || one.person("bob") == one.person("carol") || one.person("bob") == testPseudonyms("other").person("bob") {
		t.Errorf("the pseudonyms do not depend on just the key and the name (%v)", err)
	}
	if os.WriteFile(name, []byte("short"), 0o600) != nil {
		t.Fatal("cannot write")
	}
	if _, err := pseudonymKey(name); err == nil {
		t.Error("a short key is accepted")
	}
}
