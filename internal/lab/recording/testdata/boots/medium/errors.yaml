"Read /sys/devices/system/node/node0/hugepages/hugepages-1048576kB/nr_hugepages": {code: NotFound, message: "stat /sys/devices/system/node/node0/hugepages/hugepages-1048576kB/nr_hugepages: no such file or directory"}
"Read /sys/devices/system/node/node0/hugepages/hugepages-1048576kB/free_hugepages": {code: NotFound, message: "stat /sys/devices/system/node/node0/hugepages/hugepages-1048576kB/free_hugepages: no such file or directory"}
"Read /sys/firmware/fdt": {code: NotFound, message: "stat /sys/firmware/fdt: no such file or directory"}
"Read /sys/firmware/efi/efivars/LoaderDevicePartUUID-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f": {code: NotFound, message: "stat /sys/firmware/efi/efivars/LoaderDevicePartUUID-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f: no such file or directory"}
"Read /sys/firmware/efi/efivars/LoaderEntryDefault-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f": {code: NotFound, message: "stat /sys/firmware/efi/efivars/LoaderEntryDefault-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f: no such file or directory"}
"Read /no/such/file": {code: NotFound, message: "stat /no/such/file: no such file or directory"}
"Read /var": {code: Unknown, message: "path must be a regular file"}
"List /var/lib/kubelet/pki": {code: Unknown, message: "lstat /var/lib/kubelet/pki: no such file or directory"}
"List /var/lib/rook": {code: Unknown, message: "lstat /var/lib/rook: no such file or directory"}
