package dbpatch

import (
	"fmt"
	"strings"
	"testing"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/test/dbtest"
)

func text(t *testing.T, r Reading, states ...dbtest.Tables) string {
	t.Helper()
	var out strings.Builder
	blobs := &dbtest.Blobs{}
	changes := blobs.Changes(states...)
	r.Objects = []dbimage.Summary{dbimage.Net(changes)[0].Summary}
	if err := r.Write(&out, changes, blobs); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(out.String()) {
		if !strings.HasPrefix(line, "# ") || strings.ContainsAny(line, "\x1b\r") {
			t.Errorf("not a harmless comment: %q", line)
		}
	}
	return out.String()
}

func TestDescribesSchemaAndRows(t *testing.T) {
	got := text(t, Reading{},
		dbtest.Tables{"users": {"id* name password", "1|Ann|a", "2|Bob|b", `3|x\ndiff --git a/f b/f\n--- a/f` + "\x1b[2J|\\N"}, "settings": {"name* value"}},
		dbtest.Tables{"users": {"id* name password age", `1|Ann|c|\N`, `2|Bob|b|\N`, `4|O'Neil|d|\N`}, "settings": {"name* value", "smtp_password|x", "title|Shop"}})
	want := `# database shop, at localhost:5432
# modified table settings: 0 → 2 rows
#   2 rows added:
# + name='smtp_password', value=[redacted]
# + name='title', value='Shop'
# modified table users: 3 → 3 rows
#   CREATE TABLE users (
#       id*,
#       name,
# -     password
# +     password,
# +     age
#   );
#   1 row removed:
# - id=3, name='x\ndiff --git a/f b/f\n--- a/f\x1b[2J', password=NULL
#   1 row changed:
# - id=1, password=[redacted]
# + id=1, password=[redacted]
#   1 row added:
# + id=4, name='O''Neil', password=[redacted]
`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestIsBounded(t *testing.T) {
	tables := dbtest.Tables{"z\nlarge": {"id* text"}}
	for i := range 1000 {
		tables["z\nlarge"], tables[fmt.Sprint("t", i)] = append(tables["z\nlarge"], fmt.Sprint(i, "|", strings.Repeat("x", 5000))), []string{"id*"}
	}
	if got := text(t, Reading{}, tables, dbtest.Tables{}); len(got) > 4000 || !strings.Contains(got, "1000 rows removed, among them") || !strings.Contains(got, "and 976 more objects") {
		t.Errorf("got:\n%s", got)
	}
}

func TestWithholdsAllButCounts(t *testing.T) {
	got := text(t, Reading{Withholds: func(string) bool { return true }}, dbtest.Tables{"users": {"name", "Ann"}}, dbtest.Tables{})
	if strings.Contains(got, "Ann") || strings.Contains(got, "CREATE") || !strings.Contains(got, "deleted table users: 1 row") {
		t.Errorf("got:\n%s", got)
	}
}
