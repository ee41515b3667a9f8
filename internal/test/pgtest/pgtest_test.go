package pgtest

import "testing"

func TestServerKeepsItsDataAcrossAStopAndChecksPasswords(t *testing.T) {
	s := Start(t, Options{TLS: true})
	if _, err := s.Exec(Owner, "postgres", "CREATE DATABASE shop"); err != nil {
		t.Fatal(err)
	}
	s.Stop()
	if err := s.Resume(); err != nil {
		t.Fatal(err)
	}
	rows, err := s.Exec(Owner, "shop", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
	if err != nil || rows[0][0] != "t" {
		t.Errorf("the connection's use of TLS is %v, %v", rows, err)
	}
	if _, err := s.Exec(Role{Owner.Name, "wrong"}, "shop", "SELECT 1"); err == nil {
		t.Error("a wrong password was accepted")
	}
}
