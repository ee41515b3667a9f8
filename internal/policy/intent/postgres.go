package intent

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"clawrun/internal/format/dburl"
	"clawrun/internal/format/shellparse"
)

// postgresOptions has, for each of PostgreSQL's clients, the short and the long options that take a value, and those that may lead to another database.
var postgresOptions = map[string]struct{ short, long, astray string }{
	"psql":       {"hpUdcvoFLPRT", "host port username dbname command set variable output field-separator log-file pset record-separator table-attr", "f file cluster"},
	"dropdb":     {"hpU", "host port username maintenance-db", "maintenance-db cluster"},
	"pg_restore": {"hpUdFjnNtTIPLS", "host port username dbname format jobs schema exclude-schema table trigger index function use-list superuser role section", "C create cluster"},
}

// postgresCall is the command line of one of those clients.
type postgresCall struct {
	// to has libpq's parameters host, port, user and dbname.
	to       map[string]string
	operands []string
	sql      string
}

// databasesOf returns the databases that a call of psql, dropdb or pg_restore would wipe, or nil unless the text leaves no doubt of them.
func databasesOf(call shellparse.Call, env, unsure []string) (urls []dburl.URL) {
	if !call.Exact || slices.ContainsFunc(unsure, func(name string) bool {
		return name == shellparse.AnyVariable || strings.HasPrefix(name, "PG") && name != "PGPASSWORD"
	}) {
		return nil
	}
	program := path.Base(call.Words[0])
	p, plain := readPostgres(program, call.Words[1:], slices.Concat(env, call.Env))
	if !plain {
		return nil
	}
	names := []string{cmp.Or(p.to["dbname"], p.to["user"])}
	if program == "dropdb" {
		names = p.operands
	} else if dropped := pattern(`(?i)\bdrop\s+database\b(?:\s+if\s+exists)?\s*(?:"([^"]+)"|([a-z_]\w*))?(\S?)`); dropped.MatchString(p.sql) {
		if !pattern(dropsData).MatchString(dropped.ReplaceAllString(p.sql, " ")) {
			names = nil
		}
		for _, match := range dropped.FindAllStringSubmatch(p.sql, -1) {
			if match[3] != "" && match[3] != ";" {
				return nil
			}
			names = append(names, cmp.Or(match[1], strings.ToLower(match[2])))
		}
	}
	for _, name := range names {
		found, _, err := dburl.Parse("postgres://?" + url.Values{"host": {p.to["host"]}, "port": {p.to["port"]}, "dbname": {name}}.Encode())
		if err != nil {
			return nil
		}
		urls = append(urls, found)
	}
	return urls
}

func readPostgres(program string, args, env []string) (p postgresCall, plain bool) {
	options, known := postgresOptions[program]
	p.to = map[string]string{}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if parameter := map[string]string{"PGHOST": "host", "PGPORT": "port", "PGUSER": "user", "PGDATABASE": "dbname"}[name]; parameter != "" {
			p.to[parameter] = value
		} else if isAmong(name, "PGHOSTADDR PGSERVICE PGCLUSTER") {
			return p, false
		}
	}
	given := map[string]string{}
	for i := 0; i < len(args) && known; i++ {
		word := args[i]
		var names []string
		value, valued, attached := "", false, false
		if long, isLong := strings.CutPrefix(word, "--"); isLong {
			long, value, attached = strings.Cut(long, "=")
			names, valued = []string{long}, isAmong(long, options.long)
			// A long option can be abbreviated.
			known = valued || !strings.Contains(" "+options.long+" "+options.astray, " "+long)
		} else if at := strings.IndexAny(word, options.short); !strings.HasPrefix(word, "-") {
			p.operands = append(p.operands, word)
		} else if valued = at > 0; valued {
			names, value, attached = strings.Split(word[1:at+1], ""), word[at+1:], at+1 < len(word)
		} else {
			names = strings.Split(word[1:], "")
		}
		if valued && !attached && i+1 < len(args) {
			i++
			value = args[i]
		}
		if slices.ContainsFunc(names, func(name string) bool { return isAmong(name, options.astray) }) {
			return p, false
		} else if !valued {
			continue
		}
		switch name := names[len(names)-1]; name {
		case "c", "command":
			p.sql += value + ";"
		case "h", "host", "p", "port", "d", "dbname", "U", "username":
			given[map[byte]string{'h': "host", 'p': "port", 'd': "dbname", 'U': "user", 'u': "user"}[name[0]]] = value
		}
	}
	for _, operand := range p.operands {
		if program == "psql" && given["dbname"] == "" {
			given["dbname"] = operand
		} else if program == "psql" && given["user"] == "" {
			given["user"] = operand
		}
	}
	inName, plain := connectionString(given["dbname"])
	if inName != nil {
		delete(given, "dbname")
	}
	for _, parameters := range []map[string]string{given, inName} {
		for name, value := range parameters {
			p.to[name] = value
		}
	}
	// A backslash command of psql can connect elsewhere.
	return p, known && plain && !strings.Contains(p.sql, `\`)
}

// connectionString returns the parameters of a database's name that is a URL or has key=value pairs, and nil for any other.
func connectionString(name string) (parameters map[string]string, plain bool) {
	if !strings.Contains(name, "://") && !strings.Contains(name, "=") {
		return nil, true
	}
	parameters = map[string]string{}
	pairs := strings.Fields(name)
	if strings.Contains(name, "://") {
		parsed, err := url.Parse(name)
		if err != nil {
			return nil, false
		}
		pairs = []string{"host=" + parsed.Hostname(), "port=" + parsed.Port(), "user=" + parsed.User.Username(), "dbname=" + strings.TrimPrefix(parsed.Path, "/")}
		pairs = slices.DeleteFunc(pairs, func(pair string) bool { return strings.HasSuffix(pair, "=") })
		for key, values := range parsed.Query() {
			pairs = append(pairs, key+"="+values[len(values)-1])
		}
	}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		if value == "" || strings.ContainsAny(value, `'\`) || key == "service" || key == "hostaddr" {
			return nil, false
		}
		parameters[key] = value
	}
	return parameters, true
}
