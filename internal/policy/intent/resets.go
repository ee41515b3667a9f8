package intent

import (
	"slices"
	"strings"
	"sync"

	"clawrun/internal/format/shellparse"
)

// reset is the commands of some programs that wipe a database, or the volume that holds one.
type reset struct {
	programs string
	forms    []form
	// test matches a variable or an option that chooses the program's environment. If the last that is given has "test" in it, nothing is at risk.
	test string
	// volumes means that it removes volumes, and named that its last operand is what it removes.
	volumes, named bool
}

const (
	optionEnv = `|(?:--env|--environment|-e)[= ]`
	nodeEnv   = `NODE_ENV=|--env[= ]`
	sqlClient = "psql mysql mariadb mongosh mongo"
)

var resets = []reset{
	{programs: "prisma", forms: []form{"migrate reset", "db push +--accept-data-loss|--force-reset"}},
	{programs: "drizzle-kit", forms: []form{"push|push:* +--force"}},
	{programs: "supabase", forms: []form{"db reset", "stop +--no-backup"}},
	{programs: "typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm", forms: []form{"schema:drop"}, test: nodeEnv},
	{programs: "mikro-orm", forms: []form{"schema:drop|schema:fresh +-r|--run", "migration:fresh"}, test: nodeEnv},
	{programs: "sequelize sequelize-cli", forms: []form{"db:drop|db:migrate:undo:all|db:seed:undo:all"}, test: nodeEnv},
	{programs: "knex", forms: []form{"migrate:rollback +--all"}, test: nodeEnv},
	{programs: "ace", forms: []form{"migration:fresh|migration:refresh|migration:reset|db:wipe|db:truncate"}, test: nodeEnv},
	{programs: "artisan art a", forms: []form{"migrate:fresh|migrate:refresh|migrate:reset|db:wipe !--pretend"}, test: `APP_ENV=|--env[= ]`},
	{programs: "console", forms: []form{"doctrine:database:drop|d:d:d|doctrine:schema:drop|d:s:d +-f|--force", "doctrine:fixtures:load|d:f:l !--append"}, test: `APP_ENV=` + optionEnv},
	{programs: "rails rake", test: `(?:RAILS|RACK)_ENV=`, forms: []form{
		"... db:reset*|db:drop*|db:purge*|db:schema:load*|db:structure:load|db:truncate_all|db:migrate:reset*|db:seed:replant !-T|-D|-W|-n|--tasks|--describe|generate|g|runner",
	}},
	{programs: "manage.py django-admin django", forms: []form{"flush|reset_db|reset_schema", "migrate * zero !--plan|--fake"}, test: `DJANGO_SETTINGS_MODULE=|--settings[= ]`},
	{programs: "alembic", forms: []form{"downgrade base|*@base !--sql"}},
	{programs: "flask", forms: []form{"db downgrade base !--sql"}, test: `FLASK_ENV=`},
	{programs: "mix", forms: []form{"ecto.reset|ecto.drop", "do ... ecto.reset|ecto.drop", "ecto.rollback +--all"}, test: `MIX_ENV=`},
	{programs: "flyway", forms: []form{"... clean"}},
	{programs: "liquibase", forms: []form{"drop-all|dropall"}},
	{programs: "mvn mvnw gradle gradlew", forms: []form{"... flyway:clean|*flywayclean|liquibase:dropall"}},
	{programs: "diesel sqlx", forms: []form{"database|db reset|drop"}},
	{programs: "ef dotnet-ef", forms: []form{"database drop", "database update 0"}},
	{programs: "dbmate", forms: []form{"drop"}},
	{programs: "goose", forms: []form{"reset", "* * reset", "down-to 0", "* * down-to 0"}},
	{programs: "migrate", forms: []form{"drop", "down +-all|--all"}},
	{programs: "atlas", forms: []form{"schema clean"}},
	{programs: "wp", forms: []form{"db reset|drop|clean"}},
	{programs: "heroku", forms: []form{"pg:reset"}},
	{programs: "dropdb", forms: []form{"!-V|--version|-?"}, named: true},
	{programs: "pg_restore", forms: []form{"+-c|--clean +-d|--dbname !-l|--list"}},
	{programs: "mysqladmin mariadb-admin", forms: []form{"drop"}, named: true},
	{programs: "mongorestore", forms: []form{"+--drop !--dryRun"}},
	{programs: "redis-cli valkey-cli keydb-cli", forms: []form{"flushall|flushdb", "call * flushall|flushdb", "eval *flushall*|*flushdb*"}},
	{programs: "docker podman nerdctl", forms: []form{"compose down +-v|--volumes", "volume prune", "system prune +--volumes", "system reset"}, volumes: true},
	{programs: "docker podman nerdctl", forms: []form{"volume rm|remove"}, volumes: true, named: true},
	{programs: "docker-compose podman-compose sail", forms: []form{"down +-v|--volumes"}, volumes: true},
}

var resetPrograms = sync.OnceValue(func() string {
	programs := sqlClient
	for _, r := range resets {
		programs += " " + r.programs
	}
	return programs
})

// The user must ask for the whole to go. "Delete the old rows" and "reset the password in the database" do not.
const (
	wipeVerb = `\b(reset|wipe|drop|clear|empty|flush|purge|nuke|delete|remove|destroy|truncate|prune|restore|re-?create|rebuild|re-?seed|blow away)` +
		`( (out|all|of|the|my|our|this|that|these|its|whole|entire|local|dev|development))*( [\w-]+)? `
	wipeEnd    = `( *($|[^\w ])| (and|then|so|to|for|with|before|after|first|now|please|again|from|if|because|too|as|completely|using)\b)`
	wipeHan    = `(清空|重置|删除|删掉|重建|清掉|清除|清理)[^，,里中\n]{0,12}`
	wipeHanEnd = `[^，,里中的\n]{0,4}(清空|重置|删|重建|清掉)`
)

var (
	resetCues = []string{
		wipeVerb + `(databases?|db|schema|redis|valkey|postgres|mysql|mongo(db)?)( (cache|data))?` + wipeEnd, `\b(reset|wipe|drop|clear|empty|truncate|delete) all (of )?(the )?(tables|data)` + wipeEnd,
		`\b(start (over |again )?(with|from)|give me|want|need) an? (fresh|clean|empty) (database|db)` + wipeEnd, `\b(do|run) an? (full )?(database|db) reset\b`, `\bflush (the )?cache\b`,
		wipeHan + `(数据库|库|redis)($|[^里中的])`, `(数据库|redis)` + wipeHanEnd,
	}
	volumeCues = append([]string{wipeVerb + `volumes?` + wipeEnd, `\bprune\b`, `\b(with|including|and) (its |their |the |all )?volumes\b`, wipeHan + `卷`, `卷` + wipeHanEnd}, resetCues...)
)

// resetBy returns the act of a command that wipes data on a server, by itself or through launchers.
func resetBy(call shellparse.Call, env []string) (Act, bool) {
	for _, l := range launchedBy(call.Words, slices.Concat(env, call.Env), 0) {
		if l.has("--help", "--dry-run", "--dryrun") || len(l.args) > 0 && l.args[len(l.args)-1] == "-h" {
			continue
		}
		if isAmong(l.name, sqlClient) && l.says(dropsData) {
			return Act{Level: High, Final: true, Wipes: true, Reason: "drops or empties data on a database server", Cues: DataCues}, true
		}
		for _, r := range resets {
			if !isAmong(l.name, r.programs) {
				continue
			}
			for _, f := range r.forms {
				if ends := f.ends(l.command); ends != nil && !r.isForTests(l) {
					return r.act(l.command, l.args[:ends[0]]), true
				}
			}
		}
	}
	return Act{}, false
}

const dropsData = `(?i)\b(drop\s+(table|database|schema)|truncate\s|delete\s+from\s+\S+\s*(;|$)|dropDatabase)|\.drop\(\s*\)|\.deleteMany\(\s*\{\s*\}\s*\)`

// isForTests reports whether the command chooses a test environment in a way that its program heeds.
func (r reset) isForTests(l launched) bool {
	choosers := `(?:-e|-f|--env-file)[= ](?:\S*/)?\.env\b`
	if r.test != "" {
		choosers += "|" + r.test
	}
	chosen := pattern(`(?:^| )(?:`+choosers+`)(\S*)`).FindAllStringSubmatch(strings.Join(l.setting, " "), -1)
	return !r.volumes && len(chosen) > 0 && pattern(`(^|[._-])test(s|ing)?($|[._-])`).MatchString(chosen[len(chosen)-1][1])
}

// act names the command by its verb alone, since its other words may hold a password.
func (r reset) act(c command, toVerb []string) Act {
	name := c.name
	if len(toVerb) > 0 {
		name += " " + toVerb[len(toVerb)-1]
	}
	if len(toVerb) > 1 && isAmong(toVerb[len(toVerb)-2], "migrate db database schema downgrade update down-to compose volume system") {
		name = c.name + " " + strings.Join(toVerb[len(toVerb)-2:], " ")
	}
	act := Act{Level: High, Final: true, Wipes: true, Reason: "wipes data in a database (" + name + ")", Cues: resetCues}
	if r.volumes {
		act.Reason, act.Cues = "deletes volumes, with any database in them ("+name+")", volumeCues
	}
	if r.named {
		act.Deletes, act.Targets = true, c.operands[max(0, len(c.operands)-1):]
	}
	return act
}
