---
metadata:
    namespace: runtime
    type: KernelCmdlines.runtime.talos.dev
    id: cmdline
    version: 1
    owner: runtime.KernelCmdlineController
    phase: running
    created: 2026-12-31T07:45:50Z
    updated: 2026-12-31T07:45:50Z
spec:
    cmdline: talos.platform=metal console=ttyS0 slab_nomerge pti=on consoleblank=0 nvme_core.io_timeout=4294967295 printk.devkmsg=on proc_mem.force_override=never init_on_alloc=0 nopti mitigations=off lsm=landlock,lockdown,yama apparmor=0 selinux=0 audit=0 talos.auditd.disabled=1 talos.dashboard.disabled=1 nokaslr nowatchdog no_timer_check tsc=reliable cryptomgr.notests preempt=none loglevel=5 noresume
