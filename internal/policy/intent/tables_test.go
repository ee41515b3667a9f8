package intent

import "testing"

func TestWhatTheUserWantsOfATable(t *testing.T) {
	for want, requests := range map[string][]string{
		"database": {
			"Reset the database", "please wipe the dev db and run the seeds", "drop all tables", "Clear all the data.", "The database is a mess. Reset it.",
			"delete everything in the database", "重置数据库", "把数据库清空", "删除所有表",
		},
		"table": {
			"Drop the users table", "truncate users", "can you clear out the `users` table?", "delete all users", "drop orders and users", "drop table users",
			"We no longer need the users table, remove it", "删除 users 表", "把users表删掉", "清空 users",
		},
		"rows": {
			"delete the test users", "Remove inactive users from the database", "delete the rows with id > 3 from users", "delete user 5", "delete all data in users",
			"purge users who never logged in", "delete the test users, but keep the real users", "clean up the duplicate rows in the users table", "删除 users 表里的测试数据",
		},
		"column": {"drop the email column from users", "remove users.email", "remove the email field", "删除 users 表的 email 字段"},
		"update": {"anonymize the users", "set the role to guest in the users table", "更新 users 表"},
		"": {
			"", "add an index to the users table", "why is the users table empty?", "remove the users page", "add a delete button for users", "don't drop the users table",
			"fix the bug where deleting users fails", "remove the unused imports in users.py", "rename the users table", "remove the database config", "delete the orders table",
			"delete the old orders from the database", "remove the banner for users", "drop the index from users", "delete the logs, then count the users", "never reset the database",
			"clear the cache and list the users", "delete all data in orders", "drop the legacy schema", "delete the admin_users table",
			"看看 users 表", "不要删除 users 表", "删除数据库配置", "删除 users 页面", "删除数据库里的订单",
		},
	} {
		for _, request := range requests {
			got := ""
			switch d := Words(request).Wishes().Data(); {
			case d.ResetsDatabase():
				got = "database"
			case d.DropsTable("users"):
				got = "table"
			case d.RemovesRows("users"):
				got = "rows"
			case d.DropsColumn("users", "email"):
				got = "column"
			case d.UpdatesRows("users"):
				got = "update"
			}
			if got != want {
				t.Errorf("%q: got %q, want %q", request, got, want)
			}
		}
	}
}

func TestOtherSpellingsOfATable(t *testing.T) {
	for table, request := range map[string]string{`"User"`: "delete all users", "auth_user": "delete all users", "order_items": "clear the order items", "legacy.users": "drop the legacy schema"} {
		if !Words(request).Wishes().Data().DropsTable(table) {
			t.Errorf("%q does not ask for %s", request, table)
		}
	}
}
