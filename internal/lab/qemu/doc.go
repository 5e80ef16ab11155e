// Package qemu runs real Talos machines for the stories, on Linux and as root.
//
// Nothing that it makes has a name on the host. The network namespace belongs to one
// thread of this process, every program is started from that thread and dies with it, and
// the disk images are files without a directory entry. So nothing is left to clean up,
// however the process ends.
package qemu
