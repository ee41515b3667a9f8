// Package test groups the tests that span packages. Only `go test` runs them, and no program links them.
//
//   - e2e drives the built programs against the real kernel, and runs the scripts in testdata.
//     It also has the benchmarks of `make bench`.
//   - guest builds and boots the virtual machine for tests that need systemd or could take a machine down.
//   - kubernetes runs the image and the example Job on a real cluster, whose node is such a machine.
//   - pgtest starts scratch PostgreSQL servers, also for the tests of other groups.
//   - s3test starts scratch S3 servers, also for the tests of other groups.
//   - dbtest makes images of databases in memory, also for the tests of other groups.
//   - counter counts the system calls and instructions of running Go programs.
//   - layering checks the direction of imports, and that every group has a doc.go.
//   - compat checks that the interface of the last release is still there.
//
// These may import any other group, and no other group may import them outside its tests.
package test
