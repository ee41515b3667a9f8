// Package base is the group of small tools that know nothing of commands, history or policy.
//
//   - safefs resolves paths and changes files in trees that someone else can change meanwhile.
//   - ipc sends typed messages and descriptors over unix sockets.
//   - linediff finds the lines that differ between two texts.
//   - overlap finds what two lists of patterns both admit.
//   - rebuildable tells the files that a tool makes again, and the package trees among them.
//   - layerdir says whose a lasting overlay layer is, when it was used, and how large it is.
//   - spool keeps data out of memory, in a file with no name.
//   - memo bounds the maps that remember an answer for each directory.
//   - display makes untrusted text safe to print on a terminal.
//   - panics keeps a panic in one goroutine from ending the process.
//   - system finds the operating system's own programs, and ignores PATH.
//   - sshsig makes and checks SSH signatures with the system's ssh-keygen.
//   - stack grows a goroutine's stack ahead of its use.
//   - steps times the steps of a command, for CLAWRUN_DEBUG.
//   - fixture sets files up for tests.
//   - treedump describes directory trees for tests to compare.
//
// Any process may run them. The group imports no other group.
package base
