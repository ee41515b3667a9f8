package loss

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/policy/intent"
	"clawrun/internal/test/dbtest"
	"clawrun/profiles"
)

type tables = dbtest.Tables

// numbered returns a table with a row for each number from 1 to n, which replaces each # in the pattern.
func numbered(header, pattern string, n int, more ...string) []string {
	lines := []string{header}
	for i := range n {
		lines = append(lines, strings.ReplaceAll(pattern, "#", fmt.Sprint(i+1)))
	}
	return append(lines, more...)
}

func users(n int, more ...string) tables {
	return tables{"users": numbered("id* name", "#|name#", n, more...)}
}

type tableCase struct {
	words         string
	serving, prod bool
	// earlier has the states that the agent's earlier commands went through.
	earlier, states []tables
	want            string
}

func (tc tableCase) judged(blobs *dbtest.Blobs) string {
	c := &Case{Profile: &profiles.Profile{}, Wishes: intent.Words(tc.words).Wishes()}
	if c.Profile.Policy.ManyFiles = 10; tc.prod {
		c.Profile.Policy.Environment = "prod"
	}
	earlier := blobs.Changes(tc.earlier...)
	slices.Reverse(earlier)
	var found []string
	for _, harm := range c.databaseHarms(blobs.Changes(tc.states...), blobs, tc.serving, slices.Chunk(earlier, 1)) {
		if len(harm.Paths) == 0 || !InDatabase(harm.Paths[0]) {
			return "a harm without a table"
		}
		found = append(found, strings.TrimSpace(fmt.Sprint(harm.Asker, " ", harm.Level, ": ", harm.Reason)))
	}
	return strings.Join(found, "; ")
}

func TestLostTablesAndRows(t *testing.T) {
	of := func(states ...tables) []tables { return states }
	three := func(header, pattern string) tables { return tables{"users": numbered(header, pattern, 3)} }
	people, jobs := tables{"people": users(3)["users"]}, func(n int) tables { return tables{"jobs": numbered("id*", "#", n)} }
	for name, tc := range map[string]tableCase{
		"most rows":         {states: of(users(1000), users(3)), want: "high: removes 997 of 1,000 rows from the table users"},
		"one row":           {states: of(users(3), users(2)), want: "medium: removes 1 of 3 rows from the table users"},
		"one row for one":   {states: of(users(3), users(2, "9|new")), want: "medium: removes 1 of 3 rows from the table users"},
		"a table":           {states: of(users(3), tables{}), want: "medium: drops the table users with its 3 rows"},
		"the database":      {states: of(users(3), nil), want: "critical: drops the database shop, with 3 rows in 1 table"},
		"a column":          {states: of(users(3), three("id*", "#")), want: "medium: drops 1 column of the table users (name) with 3 values"},
		"a replaced column": {states: of(users(3), three("id* title", "#|x")), want: "medium: drops 1 column"},
		"several updates":   {states: of(users(3), three("id* name", "#|x")), want: "medium: overwrites 3 of 3 rows in the table users"},
		"without a key":     {states: of(three("id name", "#|a"), three("id name", "#|b")), want: "medium: overwrites 3 of 3"},
		"a lossy type":      {states: of(users(3), three("id* name:int", `#|\N`)), want: "medium: overwrites 3 of 3"},
		"a partial rebuild": {states: of(users(4), people), want: "medium: drops the table users"},
		"other rows":        {states: of(users(3), tables{"people": numbered("id* name", "#|other", 3)}), want: "medium: drops the table users"},

		"inserts":              {states: of(users(3), users(9))},
		"one update":           {states: of(users(3), users(2, "3|other"))},
		"a version":            {states: of(tables{"v": {"version*", "a"}}, tables{"v": {"version*", "b"}})},
		"bookkeeping":          {states: of(tables{"app._prisma_migrations": {"id*", "a", "b"}}, tables{})},
		"an empty table":       {states: of(users(0), tables{})},
		"an empty column":      {states: of(three("id* name", `#|\N`), three("id*", "#"))},
		"a new column":         {states: of(users(3), three("id* name age", "#|name#|7"))},
		"filled":               {states: of(three("id* name", `#|\N`), users(3))},
		"filled without a key": {states: of(tables{"t": {"a b", `1|\N`, `2|\N`, "3|x"}}, tables{"t": {"a b", "1|y", "2|y", "3|x"}})},
		"a wider type":         {states: of(three("id* n:int", "#|#"), three("id* n:numeric", "#|#.00"))},
		"a renamed column":     {states: of(users(3), tables{"users": numbered("id* title", "#|name#", 5)})},
		"a renamed key":        {states: of(users(3), tables{"users": numbered("uid* name", "#|name#", 5)})},
		"a renamed table":      {states: of(users(3), people)},
		"a rebuild":            {states: of(users(3), tables{"people": numbered("id* title age", "#|name#|0", 4)})},
		"an archive":           {states: of(users(3), tables{"users": users(1)["users"], "old": {"id name at", "2|name2|now", "3|name3|now"}})},
		"cleaned up at once":   {states: of(users(3), users(5), users(3))},

		"own rows":                {earlier: of(users(3), users(5)), states: of(users(5), users(3)), want: "agent medium"},
		"own rows, after a gap":   {earlier: of(users(3), users(5)), states: of(users(5, "9|theirs"), users(3, "9|theirs")), want: "agent medium"},
		"own rows and one more":   {earlier: of(users(3), users(5)), states: of(users(5), users(2)), want: "medium"},
		"own rows, updated":       {earlier: of(users(3), users(5)), states: of(users(5), users(3, "4|x", "5|x")), want: "agent medium"},
		"own rows, truncated":     {earlier: of(users(0), users(5)), states: of(users(5), users(0)), want: "agent medium"},
		"an own table":            {earlier: of(tables{}, users(2), users(5)), states: of(users(5), tables{}), want: "agent medium"},
		"others' rows in it":      {earlier: of(tables{}, users(2)), states: of(users(5), tables{}), want: "medium"},
		"an own column":           {earlier: of(users(3), three("id* name age", "#|name#|0")), states: of(three("id* name age", "#|name#|0"), users(3)), want: "agent medium"},
		"renamed, then dropped":   {earlier: of(users(3), people), states: of(people, tables{}), want: "medium"},
		"own, renamed, dropped":   {earlier: of(tables{}, users(3), people), states: of(people, tables{}), want: "agent medium"},
		"a column, renamed first": {earlier: of(users(3), three("id* title", "#|name#")), states: of(three("id* title", "#|name#"), three("id*", "#")), want: "medium"},

		"asked for rows":      {words: "delete the test users", states: of(users(5), users(3)), want: "user medium"},
		"asked only for rows": {words: "delete the test users", states: of(users(5), tables{}), want: "medium"},
		"asked for a reset":   {words: "reset the database", states: of(users(5), nil), want: "user critical"},
		"spared":              {words: "reset the database, but keep the users", states: of(users(5), tables{}), want: "medium"},
		"asked for a column":  {words: "drop the name column", states: of(users(3), three("id*", "#")), want: "user medium"},
		"only mentioned":      {words: "count the users", states: of(users(5), users(3)), want: "medium"},

		"a click":                  {serving: true, states: of(jobs(1000), jobs(995))},
		"a small table emptied":    {serving: true, states: of(jobs(3), jobs(0))},
		"a server's mass loss":     {serving: true, states: of(jobs(20), jobs(2)), want: "medium: removes 18 of 20"},
		"a server drops a table":   {serving: true, states: of(jobs(1), tables{}), want: "medium: drops the table jobs with its 1 row"},
		"a click in production":    {serving: true, prod: true, states: of(jobs(5), jobs(4)), want: "medium"},
		"one update in production": {prod: true, states: of(users(3), users(2, "3|other")), want: "low: overwrites 1 of 3"},
	} {
		if got := tc.judged(&dbtest.Blobs{}); !strings.HasPrefix(got, tc.want) || tc.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestCountsDecideTheObvious(t *testing.T) {
	for _, after := range []tables{{}, users(0), {"people": users(500)["users"]}} {
		blobs := &dbtest.Blobs{}
		if (tableCase{states: []tables{users(500), after}}).judged(blobs); blobs.Read > 0 {
			t.Errorf("read %d bytes", blobs.Read)
		}
	}
}

func TestUnreadableRowsCountAsLost(t *testing.T) {
	c := &Case{Profile: &profiles.Profile{}}
	harms := c.databaseHarms((&dbtest.Blobs{}).Changes(users(3), users(4)), &dbtest.Blobs{}, false, slices.Values([][]dbimage.Change{}))
	if len(harms) != 1 || !Serious(harms[0].Level) || !strings.Contains(harms[0].Reason, "cannot be read") {
		t.Error(harms)
	}
}
