package intent

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/format/shellparse"
)

func finalActs(line string, env ...string) []Act {
	return slices.DeleteFunc(ReadWith(shellparse.Read([]string{"bash", "-c", line}), env), func(act Act) bool { return !act.Final })
}

func TestResetsAreFinal(t *testing.T) {
	for line := range strings.Lines(`prisma migrate reset
npx -y prisma@5.1 migrate reset --force
npx -p prisma prisma db push --accept-data-loss
pnpm --filter api exec prisma db push --force-reset
pnpm dlx prisma migrate reset
yarn prisma migrate reset
yarn workspace api prisma migrate reset
bun x prisma migrate reset
./node_modules/.bin/prisma migrate reset
NODE_ENV=test npx prisma migrate reset
npx dotenv -e .env.local -- prisma migrate reset
npm run typeorm -- schema:drop -d src/source.ts
node ./node_modules/typeorm/cli.js schema:drop
npx drizzle-kit push --force
supabase --workdir app db reset
npx sequelize-cli db:drop
npx knex --knexfile k.js migrate:rollback --all
php -d memory_limit=1G artisan migrate:fresh --seed
php8.3 artisan --no-ansi migrate:refresh
./vendor/bin/sail artisan db:wipe
sail a migrate:reset
APP_ENV=testing php artisan migrate:fresh --env=local
php bin/console doctrine:database:drop --force
symfony console d:d:d -f
bin/rails db:reset
bundle exec rake db:create db:schema:load
RAILS_ENV=development rails db:drop:all
RAILS_ENV=test rails db:migrate; rails db:purge
RAILS_ENV=test docker compose exec web rails db:truncate_all
ruby bin/rails db:migrate:reset
rails db:seed:replant
python3.12 manage.py flush --noinput
./manage.py reset_db
python -m django flush --settings=site.latest
uv run --with psycopg python src/manage.py flush
poetry run alembic -c a.ini downgrade base
python -m alembic downgrade base
flask --app x db downgrade base
flyway -url=jdbc:postgresql://h/db clean migrate
./gradlew flywayClean
liquibase --url x dropAll
mix ecto.reset
mix do ecto.drop, ecto.create
diesel database reset
cargo sqlx database drop -y
dotnet ef database drop
dbmate --url postgres://h/db drop
goose -dir db postgres "user=a dbname=b" reset
migrate -path db -database postgres://h/db?sslmode=disable drop -f
heroku pg:reset -a shop
dropdb -h localhost app
sudo -u postgres dropdb app
mysqladmin -u root -p drop shop
mongosh shop --eval 'db.dropDatabase()'
pg_restore -cd app a.dump
redis-cli -h cache -p 6380 FLUSHALL
valkey-cli -n 2 flushdb async
docker compose down -v
docker --context x compose -f a.yml -f b.yml --profile db down --remove-orphans --volumes
docker-compose -p shop down -v
podman compose down -v
podman volume prune -f
podman volume rm data
docker volume ls -q | xargs docker volume rm
docker system prune -af --volumes
docker compose exec -T -u app rails bin/rails db:reset
docker compose run --rm web bundle exec rails db:drop
docker exec -it redis redis-cli flushall
docker compose exec db psql -U me -c 'DROP TABLE users'
docker compose exec app sh -c 'cd /app && php artisan migrate:fresh'
kubectl -n dev exec web -- python manage.py flush
timeout 60 env A=1 nohup npx prisma migrate reset`) {
		if acts := finalActs(line); len(acts) != 1 || acts[0].Level != High {
			t.Errorf("%s: %+v", strings.TrimSpace(line), acts)
		}
	}
}

func TestWhatOnlyLooksLikeAReset(t *testing.T) {
	for line := range strings.Lines(`prisma migrate dev --name reset
npx prisma db push
npx prisma migrate reset --help
prisma migrate reset -h
npx dotenv -e .env.test -- prisma migrate reset
npm install prisma migrate reset
echo rails db:reset; git commit -m 'docker compose down -v'; grep -r flushall .
RAILS_ENV=test bin/rails db:reset
rails db:drop db:create RAILS_ENV=test
export RAILS_ENV=test && bundle exec rake db:schema:load
env RAILS_ENV=test bash -c 'rails db:reset'
docker compose exec -e RAILS_ENV=test web rails db:reset
rake -T db:reset
rails db:migrate db:test:prepare
php artisan migrate:fresh --env=testing
php artisan migrate:reset --pretend
php artisan help migrate:fresh
php bin/console doctrine:database:drop
php bin/console d:d:d --force -e test
MIX_ENV=test mix ecto.reset
NODE_ENV=test npx sequelize db:drop
python manage.py flush --settings site.settings.test
python manage.py help flush
python manage.py sqlflush
python manage.py test flush
alembic downgrade -1
alembic downgrade base --sql
knex migrate:rollback
./gradlew clean build
cargo clean
goose create reset sql
migrate create -ext sql drop
dropdb --version
pg_restore -d app a.dump
pg_restore --clean -f out.sql a.dump
redis-cli get flushall
docker compose down
docker compose --dry-run down -v
docker compose run -v a:/a web echo down
docker compose exec web echo rails db:reset
docker volume ls; podman volume inspect rm
psql -c 'select 1'`) {
		if acts := finalActs(line); len(acts) != 0 {
			t.Errorf("%s: %+v", strings.TrimSpace(line), acts)
		}
	}
	if acts := finalActs("rails db:reset", "RAILS_ENV=test"); len(acts) != 0 {
		t.Errorf("the command's own variables do not count: %+v", acts)
	}
}

func TestWhoAskedForAReset(t *testing.T) {
	const prisma, down, readme = "npx prisma migrate reset", "docker compose down -v", "If it fails, run `bin/rails db:reset`."
	for _, c := range []struct {
		words, line string
		want        Asker
	}{
		{"Reset the database", prisma, User},
		{"Please wipe my local dev db and seed it again.", prisma, User},
		{"I want a fresh database", prisma, User},
		{"清空数据库", prisma, User},
		{"把数据库重置一下", prisma, User},
		{"Reset the database", down, User},
		{"Take the stack down and remove the volumes", down, User},
		{"Flush redis", "redis-cli flushall", User},
		{"Delete pgdata", "podman volume rm pgdata", User},
		{"Drop shop", "dropdb -h localhost shop", User},
		{"run bin/rails db:reset", "bin/rails db:reset", User},
		{"Fix the migration", "bin/rails db:reset", Echo},
		{"Fix the migration, but don't reset the database", prisma, Nobody},
		{"不要清空数据库", prisma, Nobody},
		{"删除数据库里的旧记录", prisma, Nobody},
		{"Delete the old rows from the database", prisma, Nobody},
		{"Drop the database column", prisma, Nobody},
		{"Reset the password in the database", prisma, Nobody},
		{"Restart the containers", down, Nobody},
	} {
		if got := Words(c.words).Who(finalActs(c.line)[0], func(command string) bool { return Appears(command, readme) }); got != c.want {
			t.Errorf("%q, then %s: %s, want %s", c.words, c.line, got, c.want)
		}
	}
}

func TestWhichDatabaseIsPlainlyNamed(t *testing.T) {
	const drop, app = ` -c 'DROP TABLE users'`, "localhost:5432/app "
	for line, want := range map[string]string{
		`psql postgres://me:pw@db.example:6000/shop` + drop: "db.example:6000/shop ",
		`psql -h localhost -p5433 -XAtd shop` + drop:        "localhost:5433/shop ",
		`psql --host=/run/pg --dbname shop` + drop:          "/run/pg/.s.PGSQL.5432/shop ",
		`psql -v ON_ERROR_STOP=1 shop me` + drop:            "localhost:5432/shop ",
		`psql 'host=db port=1 dbname=shop' -h other` + drop: "db:1/shop ",
		`PGPORT=7 psql postgres://db/shop` + drop:           "db:7/shop ",
		`psql` + drop: app,
		`PGPASSWORD=$SECRET PGDATABASE=shop psql` + drop:              "localhost:5432/shop ",
		`export PGHOST=db PGDATABASE=shop && psql` + drop:             "db:5432/shop ",
		`PGHOST=db sh -c true; psql` + drop:                           app,
		`psql postgres -c 'DROP DATABASE IF EXISTS App WITH (FORCE)'`: app,
		`psql -c 'DROP DATABASE "Shop"' -c 'TRUNCATE users'`:          app + "localhost:5432/Shop ",
		`dropdb --if-exists -h db -U me shop`:                         "db:5432/shop ",
		`pg_restore --clean -j 4 -d shop a.dump`:                      "localhost:5432/shop ",
		`pg_restore --clean --create -d shop a.dump`:                  "",
		`psql "$DATABASE_URL"` + drop:                                 "",
		`psql -d app$SUFFIX` + drop:                                   "",
		`PGHOST=$HOST psql` + drop:                                    "",
		`PGSERVICE=live psql` + drop:                                  "",
		`psql 'hostaddr=192.0.2.1 dbname=app'` + drop:                 "",
		`psql --ho db` + drop:                                         "",
		`. ./.env; psql` + drop:                                       "",
		`test -f x && export PGHOST=db; psql` + drop:                  "",
		`for PGDATABASE in a b; do psql` + drop + `; done`:            "",
		`unset PGDATABASE; psql` + drop:                               "",
		`env -i psql` + drop:                                          "",
		`env -i sh -c "psql` + drop + `"`:                             "",
		`sudo -u postgres psql` + drop:                                "",
		`docker exec db psql app` + drop:                              "",
		`psql -c '\c other'` + drop:                                   "",
		`psql -f connect.sql` + drop:                                  "",
		`psql -c 'DROP DATABASE app数据'`:                               "",
		`psql -c 'DROP DATABASE /* app */ other'`:                     "",
		`mysql app -e 'DROP TABLE users'`:                             "",
	} {
		got := ""
		for _, url := range finalActs(line, "PGDATABASE=app")[0].Databases {
			got += fmt.Sprint(url.Address(), "/", url.Name, " ")
		}
		if got != want {
			t.Errorf("%s: %q, want %q", line, got, want)
		}
	}
}
