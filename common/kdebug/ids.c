#include "common/kdebug/ids.h"

#include <stdio.h>

#include "common/base/status.h"

enum {
	FD = SYSCALL_TAKES_FD,
	OPENS = SYSCALL_OPENS,
	CLOSES = SYSCALL_TAKES_FD | SYSCALL_CLOSES,
	DUPS = SYSCALL_TAKES_FD | SYSCALL_DUPS,
	WIDE = SYSCALL_WIDE_RESULT,
};

/* The numbers are the kernel's ABI, as of xnu 11417 (iOS 18), with a few that it has retired. */
/* clang-format off */
static const struct {
	const char *name;
	uint8_t traits;
} bsd[] = {
	[1] = { "exit", 0 }, [2] = { "fork", 0 }, [3] = { "read", FD | WIDE },
	[4] = { "write", FD | WIDE }, [5] = { "open", OPENS }, [6] = { "close", CLOSES },
	[7] = { "wait4", 0 }, [9] = { "link", 0 }, [10] = { "unlink", 0 }, [12] = { "chdir", 0 },
	[13] = { "fchdir", FD }, [14] = { "mknod", 0 }, [15] = { "chmod", 0 },
	[16] = { "chown", 0 }, [18] = { "getfsstat", 0 }, [20] = { "getpid", 0 },
	[23] = { "setuid", 0 }, [24] = { "getuid", 0 }, [25] = { "geteuid", 0 },
	[26] = { "ptrace", 0 }, [27] = { "recvmsg", FD }, [28] = { "sendmsg", FD },
	[29] = { "recvfrom", FD }, [30] = { "accept", FD }, [31] = { "getpeername", FD },
	[32] = { "getsockname", FD }, [33] = { "access", 0 }, [34] = { "chflags", 0 },
	[35] = { "fchflags", FD }, [36] = { "sync", 0 }, [37] = { "kill", 0 },
	[38] = { "crossarch_trap", 0 }, [39] = { "getppid", 0 }, [41] = { "dup", DUPS },
	[42] = { "pipe", 0 }, [43] = { "getegid", 0 }, [46] = { "sigaction", 0 },
	[47] = { "getgid", 0 }, [48] = { "sigprocmask", 0 }, [49] = { "getlogin", 0 },
	[50] = { "setlogin", 0 }, [51] = { "acct", 0 }, [52] = { "sigpending", 0 },
	[53] = { "sigaltstack", 0 }, [54] = { "ioctl", FD }, [55] = { "reboot", 0 },
	[56] = { "revoke", 0 }, [57] = { "symlink", 0 }, [58] = { "readlink", 0 },
	[59] = { "execve", 0 }, [60] = { "umask", 0 }, [61] = { "chroot", 0 },
	[65] = { "msync", 0 }, [66] = { "vfork", 0 }, [67] = { "oslog_coproc_reg", 0 },
	[68] = { "oslog_coproc", 0 }, [73] = { "munmap", 0 }, [74] = { "mprotect", 0 },
	[75] = { "madvise", 0 }, [78] = { "mincore", 0 }, [79] = { "getgroups", 0 },
	[80] = { "setgroups", 0 }, [81] = { "getpgrp", 0 }, [82] = { "setpgid", 0 },
	[83] = { "setitimer", 0 }, [85] = { "swapon", 0 }, [86] = { "getitimer", 0 },
	[89] = { "getdtablesize", 0 }, [90] = { "dup2", DUPS }, [92] = { "fcntl", FD },
	[93] = { "select", 0 }, [95] = { "fsync", FD }, [96] = { "setpriority", 0 },
	[97] = { "socket", 0 }, [98] = { "connect", FD }, [100] = { "getpriority", 0 },
	[104] = { "bind", FD }, [105] = { "setsockopt", FD }, [106] = { "listen", FD },
	[111] = { "sigsuspend", 0 }, [116] = { "gettimeofday", 0 }, [117] = { "getrusage", 0 },
	[118] = { "getsockopt", FD }, [120] = { "readv", FD | WIDE },
	[121] = { "writev", FD | WIDE }, [122] = { "settimeofday", 0 }, [123] = { "fchown", FD },
	[124] = { "fchmod", FD }, [126] = { "setreuid", 0 }, [127] = { "setregid", 0 },
	[128] = { "rename", 0 }, [131] = { "flock", FD }, [132] = { "mkfifo", 0 },
	[133] = { "sendto", FD }, [134] = { "shutdown", FD }, [135] = { "socketpair", 0 },
	[136] = { "mkdir", 0 }, [137] = { "rmdir", 0 }, [138] = { "utimes", 0 },
	[139] = { "futimes", FD }, [140] = { "adjtime", 0 }, [142] = { "gethostuuid", 0 },
	[147] = { "setsid", 0 }, [151] = { "getpgid", 0 }, [152] = { "setprivexec", 0 },
	[153] = { "pread", FD | WIDE }, [154] = { "pwrite", FD | WIDE }, [155] = { "nfssvc", 0 },
	[157] = { "statfs", 0 }, [158] = { "fstatfs", FD }, [159] = { "unmount", 0 },
	[161] = { "getfh", 0 }, [165] = { "quotactl", 0 }, [167] = { "mount", 0 },
	[169] = { "csops", 0 }, [170] = { "csops_audittoken", 0 }, [173] = { "waitid", 0 },
	[177] = { "kdebug_typefilter", 0 }, [178] = { "kdebug_trace_string", WIDE },
	[179] = { "kdebug_trace64", 0 }, [180] = { "kdebug_trace", 0 }, [181] = { "setgid", 0 },
	[182] = { "setegid", 0 }, [183] = { "seteuid", 0 }, [184] = { "sigreturn", 0 },
	[185] = { "panic_with_data", 0 }, [186] = { "thread_selfcounts", 0 },
	[187] = { "fdatasync", FD }, [188] = { "stat", 0 }, [189] = { "fstat", FD },
	[190] = { "lstat", 0 }, [191] = { "pathconf", 0 }, [192] = { "fpathconf", FD },
	[194] = { "getrlimit", 0 }, [195] = { "setrlimit", 0 }, [196] = { "getdirentries", FD },
	[197] = { "mmap", WIDE }, [199] = { "lseek", FD | WIDE }, [200] = { "truncate", 0 },
	[201] = { "ftruncate", FD }, [202] = { "sysctl", 0 }, [203] = { "mlock", 0 },
	[204] = { "munlock", 0 }, [205] = { "undelete", 0 },
	[216] = { "open_dprotected_np", OPENS }, [217] = { "fsgetpath_ext", WIDE },
	[218] = { "openat_dprotected_np", OPENS }, [220] = { "getattrlist", 0 },
	[221] = { "setattrlist", 0 }, [222] = { "getdirentriesattr", FD },
	[223] = { "exchangedata", 0 }, [225] = { "searchfs", 0 }, [226] = { "delete", 0 },
	[227] = { "copyfile", 0 }, [228] = { "fgetattrlist", FD }, [229] = { "fsetattrlist", FD },
	[230] = { "poll", 0 }, [234] = { "getxattr", WIDE }, [235] = { "fgetxattr", FD | WIDE },
	[236] = { "setxattr", 0 }, [237] = { "fsetxattr", FD }, [238] = { "removexattr", 0 },
	[239] = { "fremovexattr", FD }, [240] = { "listxattr", WIDE },
	[241] = { "flistxattr", FD | WIDE }, [242] = { "fsctl", 0 }, [243] = { "initgroups", 0 },
	[244] = { "posix_spawn", 0 }, [245] = { "ffsctl", FD }, [248] = { "fhopen", 0 },
	[250] = { "minherit", 0 }, [251] = { "semsys", 0 }, [252] = { "msgsys", 0 },
	[253] = { "shmsys", 0 }, [254] = { "semctl", 0 }, [255] = { "semget", 0 },
	[256] = { "semop", 0 }, [258] = { "msgctl", 0 }, [259] = { "msgget", 0 },
	[260] = { "msgsnd", 0 }, [261] = { "msgrcv", WIDE }, [262] = { "shmat", WIDE },
	[263] = { "shmctl", 0 }, [264] = { "shmdt", 0 }, [265] = { "shmget", 0 },
	[266] = { "shm_open", 0 }, [267] = { "shm_unlink", 0 }, [268] = { "sem_open", WIDE },
	[269] = { "sem_close", 0 }, [270] = { "sem_unlink", 0 }, [271] = { "sem_wait", 0 },
	[272] = { "sem_trywait", 0 }, [273] = { "sem_post", 0 }, [274] = { "sysctlbyname", 0 },
	[277] = { "open_extended", OPENS }, [278] = { "umask_extended", 0 },
	[279] = { "stat_extended", 0 }, [280] = { "lstat_extended", 0 },
	[281] = { "fstat_extended", FD }, [282] = { "chmod_extended", 0 },
	[283] = { "fchmod_extended", FD }, [284] = { "access_extended", 0 },
	[285] = { "settid", 0 }, [286] = { "gettid", 0 }, [287] = { "setsgroups", 0 },
	[288] = { "getsgroups", 0 }, [289] = { "setwgroups", 0 }, [290] = { "getwgroups", 0 },
	[291] = { "mkfifo_extended", 0 }, [292] = { "mkdir_extended", 0 },
	[293] = { "identitysvc", 0 }, [294] = { "shared_region_check_np", 0 },
	[295] = { "shared_region_map_np", 0 }, [296] = { "vm_pressure_monitor", 0 },
	[297] = { "psynch_rw_longrdlock", WIDE }, [298] = { "psynch_rw_yieldwrlock", WIDE },
	[299] = { "psynch_rw_downgrade", 0 }, [300] = { "psynch_rw_upgrade", WIDE },
	[301] = { "psynch_mutexwait", WIDE }, [302] = { "psynch_mutexdrop", WIDE },
	[303] = { "psynch_cvbroad", WIDE }, [304] = { "psynch_cvsignal", WIDE },
	[305] = { "psynch_cvwait", WIDE }, [306] = { "psynch_rw_rdlock", WIDE },
	[307] = { "psynch_rw_wrlock", WIDE }, [308] = { "psynch_rw_unlock", WIDE },
	[309] = { "psynch_rw_unlock2", WIDE }, [310] = { "getsid", 0 },
	[311] = { "settid_with_pid", 0 }, [312] = { "psynch_cvclrprepost", 0 },
	[313] = { "aio_fsync", 0 }, [314] = { "aio_return", WIDE }, [315] = { "aio_suspend", 0 },
	[316] = { "aio_cancel", FD }, [317] = { "aio_error", 0 }, [318] = { "aio_read", 0 },
	[319] = { "aio_write", 0 }, [320] = { "lio_listio", 0 }, [322] = { "iopolicysys", 0 },
	[323] = { "process_policy", 0 }, [324] = { "mlockall", 0 }, [325] = { "munlockall", 0 },
	[327] = { "issetugid", 0 }, [328] = { "__pthread_kill", 0 },
	[329] = { "__pthread_sigmask", 0 }, [330] = { "__sigwait", 0 },
	[331] = { "__disable_threadsignal", 0 }, [332] = { "__pthread_markcancel", 0 },
	[333] = { "__pthread_canceled", 0 }, [334] = { "__semwait_signal", 0 },
	[336] = { "proc_info", 0 }, [337] = { "sendfile", FD }, [338] = { "stat64", 0 },
	[339] = { "fstat64", FD }, [340] = { "lstat64", 0 }, [341] = { "stat64_extended", 0 },
	[342] = { "lstat64_extended", 0 }, [343] = { "fstat64_extended", FD },
	[344] = { "getdirentries64", FD | WIDE }, [345] = { "statfs64", 0 },
	[346] = { "fstatfs64", FD }, [347] = { "getfsstat64", 0 }, [348] = { "__pthread_chdir", 0 },
	[349] = { "__pthread_fchdir", FD }, [350] = { "audit", 0 }, [351] = { "auditon", 0 },
	[353] = { "getauid", 0 }, [354] = { "setauid", 0 }, [357] = { "getaudit_addr", 0 },
	[358] = { "setaudit_addr", 0 }, [359] = { "auditctl", 0 },
	[360] = { "bsdthread_create", WIDE }, [361] = { "bsdthread_terminate", 0 },
	[362] = { "kqueue", 0 }, [363] = { "kevent", FD }, [364] = { "lchown", 0 },
	[366] = { "bsdthread_register", 0 }, [367] = { "workq_open", 0 },
	[368] = { "workq_kernreturn", 0 }, [369] = { "kevent64", FD },
	[370] = { "__old_semwait_signal", 0 }, [371] = { "__old_semwait_signal_nocancel", 0 },
	[372] = { "thread_selfid", WIDE }, [373] = { "ledger", 0 }, [374] = { "kevent_qos", FD },
	[375] = { "kevent_id", 0 }, [380] = { "__mac_execve", 0 }, [381] = { "__mac_syscall", 0 },
	[382] = { "__mac_get_file", 0 }, [383] = { "__mac_set_file", 0 },
	[384] = { "__mac_get_link", 0 }, [385] = { "__mac_set_link", 0 },
	[386] = { "__mac_get_proc", 0 }, [387] = { "__mac_set_proc", 0 },
	[388] = { "__mac_get_fd", FD }, [389] = { "__mac_set_fd", FD },
	[390] = { "__mac_get_pid", 0 }, [394] = { "pselect", 0 }, [395] = { "pselect_nocancel", 0 },
	[396] = { "read_nocancel", FD | WIDE }, [397] = { "write_nocancel", FD | WIDE },
	[398] = { "open_nocancel", OPENS }, [399] = { "close_nocancel", CLOSES },
	[400] = { "wait4_nocancel", 0 }, [401] = { "recvmsg_nocancel", FD },
	[402] = { "sendmsg_nocancel", FD }, [403] = { "recvfrom_nocancel", FD },
	[404] = { "accept_nocancel", FD }, [405] = { "msync_nocancel", 0 },
	[406] = { "fcntl_nocancel", FD }, [407] = { "select_nocancel", 0 },
	[408] = { "fsync_nocancel", FD }, [409] = { "connect_nocancel", FD },
	[410] = { "sigsuspend_nocancel", 0 }, [411] = { "readv_nocancel", FD | WIDE },
	[412] = { "writev_nocancel", FD | WIDE }, [413] = { "sendto_nocancel", FD },
	[414] = { "pread_nocancel", FD | WIDE }, [415] = { "pwrite_nocancel", FD | WIDE },
	[416] = { "waitid_nocancel", 0 }, [417] = { "poll_nocancel", 0 },
	[418] = { "msgsnd_nocancel", 0 }, [419] = { "msgrcv_nocancel", WIDE },
	[420] = { "sem_wait_nocancel", 0 }, [421] = { "aio_suspend_nocancel", 0 },
	[422] = { "__sigwait_nocancel", 0 }, [423] = { "__semwait_signal_nocancel", 0 },
	[424] = { "__mac_mount", 0 }, [425] = { "__mac_get_mount", 0 },
	[426] = { "__mac_getfsstat", 0 }, [427] = { "fsgetpath", WIDE },
	[428] = { "audit_session_self", WIDE }, [429] = { "audit_session_join", 0 },
	[430] = { "fileport_makeport", FD }, [431] = { "fileport_makefd", 0 },
	[432] = { "audit_session_port", 0 }, [433] = { "pid_suspend", 0 },
	[434] = { "pid_resume", 0 }, [435] = { "pid_hibernate", 0 },
	[436] = { "pid_shutdown_sockets", 0 }, [438] = { "shared_region_map_and_slide_np", 0 },
	[439] = { "kas_info", 0 }, [440] = { "memorystatus_control", 0 },
	[441] = { "guarded_open_np", OPENS }, [442] = { "guarded_close_np", CLOSES },
	[443] = { "guarded_kqueue_np", 0 }, [444] = { "change_fdguard_np", FD },
	[445] = { "usrctl", 0 }, [446] = { "proc_rlimit_control", 0 }, [447] = { "connectx", FD },
	[448] = { "disconnectx", FD }, [449] = { "peeloff", FD }, [450] = { "socket_delegate", 0 },
	[451] = { "telemetry", 0 }, [452] = { "proc_uuid_policy", 0 },
	[453] = { "memorystatus_get_level", 0 }, [454] = { "system_override", 0 },
	[455] = { "vfs_purge", 0 }, [456] = { "sfi_ctl", 0 }, [457] = { "sfi_pidctl", 0 },
	[458] = { "coalition", 0 }, [459] = { "coalition_info", 0 },
	[460] = { "necp_match_policy", 0 }, [461] = { "getattrlistbulk", FD },
	[462] = { "clonefileat", 0 }, [463] = { "openat", OPENS },
	[464] = { "openat_nocancel", OPENS }, [465] = { "renameat", 0 }, [466] = { "faccessat", 0 },
	[467] = { "fchmodat", 0 }, [468] = { "fchownat", 0 }, [469] = { "fstatat", 0 },
	[470] = { "fstatat64", 0 }, [471] = { "linkat", 0 }, [472] = { "unlinkat", 0 },
	[473] = { "readlinkat", 0 }, [474] = { "symlinkat", 0 }, [475] = { "mkdirat", 0 },
	[476] = { "getattrlistat", 0 }, [477] = { "proc_trace_log", 0 },
	[478] = { "bsdthread_ctl", 0 }, [479] = { "openbyid_np", 0 },
	[480] = { "recvmsg_x", FD | WIDE }, [481] = { "sendmsg_x", FD | WIDE },
	[482] = { "thread_selfusage", WIDE }, [483] = { "csrctl", 0 },
	[484] = { "guarded_open_dprotected_np", OPENS }, [485] = { "guarded_write_np", FD | WIDE },
	[486] = { "guarded_pwrite_np", FD | WIDE }, [487] = { "guarded_writev_np", FD | WIDE },
	[488] = { "renameatx_np", 0 }, [489] = { "mremap_encrypted", 0 },
	[490] = { "netagent_trigger", 0 }, [491] = { "stack_snapshot_with_config", 0 },
	[492] = { "microstackshot", 0 }, [493] = { "grab_pgo_data", WIDE },
	[494] = { "persona", 0 }, [496] = { "mach_eventlink_signal", WIDE },
	[497] = { "mach_eventlink_wait_until", WIDE },
	[498] = { "mach_eventlink_signal_wait_until", WIDE }, [499] = { "work_interval_ctl", 0 },
	[500] = { "getentropy", 0 }, [501] = { "necp_open", 0 },
	[502] = { "necp_client_action", 0 }, [503] = { "__nexus_open", 0 },
	[504] = { "__nexus_register", 0 }, [505] = { "__nexus_deregister", 0 },
	[506] = { "__nexus_create", 0 }, [507] = { "__nexus_destroy", 0 },
	[508] = { "__nexus_get_opt", 0 }, [509] = { "__nexus_set_opt", 0 },
	[510] = { "__channel_open", 0 }, [511] = { "__channel_get_info", 0 },
	[512] = { "__channel_sync", 0 }, [513] = { "__channel_get_opt", 0 },
	[514] = { "__channel_set_opt", 0 }, [515] = { "ulock_wait", 0 },
	[516] = { "ulock_wake", 0 }, [517] = { "fclonefileat", 0 }, [518] = { "fs_snapshot", 0 },
	[520] = { "terminate_with_payload", 0 }, [521] = { "abort_with_payload", 0 },
	[522] = { "necp_session_open", 0 }, [523] = { "necp_session_action", 0 },
	[524] = { "setattrlistat", 0 }, [525] = { "net_qos_guideline", 0 }, [526] = { "fmount", 0 },
	[527] = { "ntp_adjtime", 0 }, [528] = { "ntp_gettime", 0 },
	[529] = { "os_fault_with_payload", 0 }, [530] = { "kqueue_workloop_ctl", 0 },
	[531] = { "__mach_bridge_remote_time", WIDE }, [532] = { "coalition_ledger", 0 },
	[533] = { "log_data", 0 }, [534] = { "memorystatus_available_memory", WIDE },
	[535] = { "objc_bp_assist_cfg_np", 0 }, [536] = { "shared_region_map_and_slide_2_np", 0 },
	[537] = { "pivot_root", 0 }, [538] = { "task_inspect_for_pid", 0 },
	[539] = { "task_read_for_pid", 0 }, [540] = { "preadv", FD | WIDE },
	[541] = { "pwritev", FD | WIDE }, [542] = { "preadv_nocancel", FD | WIDE },
	[543] = { "pwritev_nocancel", FD | WIDE }, [544] = { "ulock_wait2", 0 },
	[545] = { "proc_info_extended_id", 0 }, [546] = { "tracker_action", 0 },
	[547] = { "debug_syscall_reject", 0 }, [548] = { "debug_syscall_reject_config", 0 },
	[549] = { "graftdmg", 0 }, [550] = { "map_with_linking_np", 0 },
	[551] = { "freadlink", FD }, [552] = { "record_system_event", 0 },
	[553] = { "mkfifoat", 0 }, [554] = { "mknodat", 0 }, [555] = { "ungraftdmg", 0 },
	[556] = { "coalition_policy_set", 0 }, [557] = { "coalition_policy_get", 0 },
};

/* Named as the functions that a program calls: mach_msg, and not mach_msg_trap. */
static const char *const mach[] = {
	[10] = "mach_vm_allocate", [11] = "mach_vm_purgable_control", [12] = "mach_vm_deallocate",
	[13] = "task_dyld_process_info_notify_get", [14] = "mach_vm_protect", [15] = "mach_vm_map",
	[16] = "mach_port_allocate", [17] = "mach_port_destroy", [18] = "mach_port_deallocate",
	[19] = "mach_port_mod_refs", [20] = "mach_port_move_member",
	[21] = "mach_port_insert_right", [22] = "mach_port_insert_member",
	[23] = "mach_port_extract_member", [24] = "mach_port_construct",
	[25] = "mach_port_destruct", [26] = "mach_reply_port", [27] = "thread_self",
	[28] = "task_self", [29] = "host_self", [31] = "mach_msg", [32] = "mach_msg_overwrite",
	[33] = "semaphore_signal", [34] = "semaphore_signal_all", [35] = "semaphore_signal_thread",
	[36] = "semaphore_wait", [37] = "semaphore_wait_signal", [38] = "semaphore_timedwait",
	[39] = "semaphore_timedwait_signal", [40] = "mach_port_get_attributes",
	[41] = "mach_port_guard", [42] = "mach_port_unguard", [43] = "mach_generate_activity_id",
	[44] = "task_name_for_pid", [45] = "task_for_pid", [46] = "pid_for_task",
	[47] = "mach_msg2", [48] = "macx_swapon", [49] = "macx_swapoff",
	[50] = "thread_get_special_reply_port", [51] = "macx_triggers",
	[52] = "macx_backing_store_suspend", [53] = "macx_backing_store_recovery",
	[58] = "pfz_exit", [59] = "swtch_pri", [60] = "swtch", [61] = "thread_switch",
	[62] = "clock_sleep", [70] = "host_create_mach_voucher",
	[72] = "mach_voucher_extract_attr_recipe", [76] = "mach_port_type",
	[77] = "mach_port_request_notification", [88] = "exclaves_ctl", [89] = "mach_timebase_info",
	[90] = "mach_wait_until", [91] = "mk_timer_create", [92] = "mk_timer_destroy",
	[93] = "mk_timer_arm", [94] = "mk_timer_cancel", [95] = "mk_timer_arm_leeway",
	[96] = "debug_control_port_for_pid", [100] = "iokit_user_client",
};
/* clang-format on */

static bool is_listed_bsd(uint32_t debugid)
{
	return id_subclass(debugid) == SUBCLASS_BSD_CALL && id_code(debugid) < COUNT_OF(bsd);
}

const char *syscall_name(uint32_t debugid)
{
	if (id_subclass(debugid) == SUBCLASS_MACH_CALL && id_code(debugid) < COUNT_OF(mach))
		return mach[id_code(debugid)];
	return is_listed_bsd(debugid) ? bsd[id_code(debugid)].name : NULL;
}

unsigned syscall_traits(uint32_t debugid)
{
	return is_listed_bsd(debugid) ? bsd[id_code(debugid)].traits : 0;
}

bool signpost_name(uint32_t debugid, char name[SIGNPOST_NAME_CAPACITY])
{
	static const char *const endings[] = { "", "-start", "-end", "" };
	if (id_subclass(debugid) != SUBCLASS_SIGNPOST)
		return false;
	snprintf(name, SIGNPOST_NAME_CAPACITY, "signpost-%u%.6s", (unsigned)id_code(debugid),
	         endings[id_func(debugid)]);
	return true;
}

const char *debugid_name(uint32_t debugid)
{
	switch (id_event(debugid)) {
#define X(symbol, value, name) \
	case symbol: \
		return name;
		KDEBUG_IDS(X)
#undef X
	default:
		return syscall_name(debugid);
	}
}
