"EtcdStatus": {code: Unimplemented, message: "etcd status is only available on control plane nodes"}
"EtcdMemberList": {code: Unimplemented, message: "member list is only available on control plane nodes"}
"EtcdAlarmList": {code: Unimplemented, message: "etcd alarm list is only available on control plane nodes"}
"Read /sys/devices/system/node/node0/hugepages/hugepages-1048576kB/nr_hugepages": {code: NotFound, message: "stat /sys/devices/system/node/node0/hugepages/hugepages-1048576kB/nr_hugepages: no such file or directory"}
"Read /sys/devices/system/node/node0/hugepages/hugepages-1048576kB/free_hugepages": {code: NotFound, message: "stat /sys/devices/system/node/node0/hugepages/hugepages-1048576kB/free_hugepages: no such file or directory"}
"Read /sys/firmware/fdt": {code: NotFound, message: "stat /sys/firmware/fdt: no such file or directory"}
"Read /sys/firmware/efi/efivars/LoaderDevicePartUUID-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f": {code: NotFound, message: "stat /sys/firmware/efi/efivars/LoaderDevicePartUUID-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f: no such file or directory"}
"Read /no/such/file": {code: NotFound, message: "stat /no/such/file: no such file or directory"}
"Read /var": {code: Unknown, message: "path must be a regular file"}
"List /var/lib/etcd": {code: Unknown, message: "lstat /var/lib/etcd: no such file or directory"}
"List /var/lib/rook": {code: Unknown, message: "lstat /var/lib/rook: no such file or directory"}
"Get a missing id": {code: NotFound, message: "resource Disks.block.talos.dev(runtime/nosuch@undefined) doesn't exist"}
"Get an unknown type": {code: PermissionDenied, message: "resource type \"NoSuches.runtime.talos.dev\" is not supported"}
"Lifecycle.Upgrade without an image": {code: InvalidArgument, message: "installer image name is required"}
"Logs of an unknown service": {code: Unknown, message: "log \"nosuch\" was not registered"}
"ServiceRestart of an unknown service": {code: Unknown, message: "service \"nosuch\" not defined"}
"BlockDeviceWipe of an unknown device": {code: NotFound, message: "blockdevice \"nosuch\" not found"}
"ApplyConfiguration TRY dry run with an unknown key": {code: InvalidArgument, message: "error decoding document /v1alpha1/ (line 1): unknown keys found during decoding:\nmachine:\n    nosuch: 1\n"}
"ApplyConfiguration TRY dry run with an unknown kind": {code: InvalidArgument, message: "error decoding document v1alpha1/NoSuch/ (line 1): \"NoSuch\" \"v1alpha1\": not registered"}
"ApplyConfiguration TRY dry run with an empty body": {code: InvalidArgument, message: "config not found"}
"Bootstrap": {code: Unimplemented, message: "bootstrap is only available on control plane nodes"}
"EtcdRemoveMemberByID of an unknown member": {code: Unimplemented, message: "etcd remove member is only available on control plane nodes"}
"EtcdForfeitLeadership": {code: Unimplemented, message: "etcd forfeit leadership is only available on control plane nodes"}
"Image.Pull of a tag that the registry lacks": {code: NotFound, message: "error pulling image: 1 error(s) occurred:\n\tfailed to pull image \"registry.test/installer:v0.0.0\": failed to resolve reference \"registry.test/installer:v0.0.0\": registry.test/installer:v0.0.0: not found"}
