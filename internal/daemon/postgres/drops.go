package postgres

import (
	"slices"
	"strings"
)

// dropOf returns the statements that remove an entry and nothing else, or "" if it can only go with its parent.
// Where pg_dump has none, they are the reverse of the statements that pg_dump wrote to make it.
func dropOf(e *entry) string {
	switch e.kind {
	case kindComment, kindLabel:
		return reverseEach(e.create, func(words []string) []string { return append(before(words, "IS"), "IS", "NULL") })
	case kindACL, kindDefaultACL:
		return reverseEach(e.create, reverseGrant)
	case kindDatabaseSettings:
		return reverseEach(e.create, reverseSetting)
	case kindRowSecurity:
		return "ALTER TABLE " + qualified(e.schema, e.tag) + " DISABLE ROW LEVEL SECURITY;"
	case kindOwnedBy:
		return "ALTER SEQUENCE " + qualified(e.schema, e.tag) + " OWNED BY NONE;"
	}
	drop := strings.TrimSpace(e.drop)
	if plain, found := strings.CutSuffix(drop, " CASCADE;"); found {
		return plain + ";"
	}
	return drop
}

func reverseEach(sql string, reverse func(words []string) []string) string {
	var reversed []string
	var grantor string
	for _, words := range statementsOf(sql) {
		switch text := strings.Join(words, " "); {
		case strings.HasPrefix(text, "SET SESSION AUTHORIZATION"):
			grantor = text + ";"
		case strings.HasPrefix(text, "RESET SESSION AUTHORIZATION"):
			grantor = ""
		case grantor != "":
			reversed = append(reversed, grantor+strings.Join(reverse(words), " ")+"; RESET SESSION AUTHORIZATION;")
		default:
			reversed = append(reversed, strings.Join(reverse(words), " ")+";")
		}
	}
	slices.Reverse(reversed)
	return strings.Join(reversed, "\n")
}

// reverseGrant swaps GRANT ... TO and REVOKE ... FROM. pg_dump quotes any name that is in capitals, so no name is taken for a keyword.
func reverseGrant(words []string) []string {
	words = before(words, "WITH")
	for i, word := range words {
		if other, found := map[string]string{"GRANT": "REVOKE", "REVOKE": "GRANT", "TO": "FROM", "FROM": "TO"}[word]; found {
			words[i] = other
		}
	}
	return words
}

// reverseSetting undoes ALTER DATABASE, or ALTER ROLE ... IN DATABASE.
func reverseSetting(words []string) []string {
	if at := slices.Index(words, "SET"); at >= 0 && at+1 < len(words) {
		return append(words[:at], "RESET", words[at+1])
	} else if slices.Contains(words, "IS_TEMPLATE") {
		return append(before(words, "IS_TEMPLATE"), "IS_TEMPLATE false")
	}
	return append(before(words, "CONNECTION"), "CONNECTION LIMIT -1")
}

func before(words []string, keyword string) []string {
	if at := slices.Index(words, keyword); at >= 0 {
		return words[:at]
	}
	return words
}

// statementsOf splits what pg_dump has written at the semicolons and spaces outside quotes. It is not for the bodies of functions.
func statementsOf(sql string) (statements [][]string) {
	var words []string
	var quote byte
	start := 0
	for i := range len(sql) {
		switch c := sql[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == ' ' || c == '\n' || c == ';':
			if start < i {
				words = append(words, sql[start:i])
			}
			if start = i + 1; c == ';' && words != nil {
				statements, words = append(statements, words), nil
			}
		}
	}
	return statements
}
