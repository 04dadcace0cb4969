#include "common/kdebug/ids.h"

#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/status.h"

#define MAX_UNFINISHED_TEXTS 1024 /* only ends that were lost can fill it */

enum {
	FD = SYSCALL_TAKES_FD,
	OPENS = SYSCALL_OPENS,
	CLOSES = SYSCALL_TAKES_FD | SYSCALL_CLOSES,
	DUPS = SYSCALL_TAKES_FD | SYSCALL_DUPS,
	WIDE = SYSCALL_WIDE_RESULT,
};

/*
 * The numbers are the kernel's ABI, as of xnu 11417 (iOS 18), with a few that it has retired. A BSD
 * call is in the first table if it has traits, and else in the second.
 */
/* clang-format off */
static const struct {
	const char *name;
	uint8_t traits;
} bsd_with_traits[] = {
	[3] = { "read", FD | WIDE }, [4] = { "write", FD | WIDE }, [5] = { "open", OPENS },
	[6] = { "close", CLOSES }, [13] = { "fchdir", FD }, [27] = { "recvmsg", FD },
	[28] = { "sendmsg", FD }, [29] = { "recvfrom", FD }, [30] = { "accept", FD },
	[31] = { "getpeername", FD }, [32] = { "getsockname", FD }, [35] = { "fchflags", FD },
	[41] = { "dup", DUPS }, [54] = { "ioctl", FD }, [90] = { "dup2", DUPS },
	[92] = { "fcntl", FD }, [95] = { "fsync", FD }, [98] = { "connect", FD },
	[104] = { "bind", FD }, [105] = { "setsockopt", FD }, [106] = { "listen", FD },
	[118] = { "getsockopt", FD }, [120] = { "readv", FD | WIDE },
	[121] = { "writev", FD | WIDE }, [123] = { "fchown", FD }, [124] = { "fchmod", FD },
	[131] = { "flock", FD }, [133] = { "sendto", FD }, [134] = { "shutdown", FD },
	[139] = { "futimes", FD }, [153] = { "pread", FD | WIDE }, [154] = { "pwrite", FD | WIDE },
	[158] = { "fstatfs", FD }, [178] = { "kdebug_trace_string", WIDE },
	[187] = { "fdatasync", FD }, [189] = { "fstat", FD }, [192] = { "fpathconf", FD },
	[196] = { "getdirentries", FD }, [197] = { "mmap", WIDE }, [199] = { "lseek", FD | WIDE },
	[201] = { "ftruncate", FD }, [216] = { "open_dprotected_np", OPENS },
	[217] = { "fsgetpath_ext", WIDE }, [218] = { "openat_dprotected_np", OPENS },
	[222] = { "getdirentriesattr", FD }, [228] = { "fgetattrlist", FD },
	[229] = { "fsetattrlist", FD }, [234] = { "getxattr", WIDE },
	[235] = { "fgetxattr", FD | WIDE }, [237] = { "fsetxattr", FD },
	[239] = { "fremovexattr", FD }, [240] = { "listxattr", WIDE },
	[241] = { "flistxattr", FD | WIDE }, [245] = { "ffsctl", FD }, [261] = { "msgrcv", WIDE },
	[262] = { "shmat", WIDE }, [268] = { "sem_open", WIDE }, [277] = { "open_extended", OPENS },
	[281] = { "fstat_extended", FD }, [283] = { "fchmod_extended", FD },
	[297] = { "psynch_rw_longrdlock", WIDE }, [298] = { "psynch_rw_yieldwrlock", WIDE },
	[300] = { "psynch_rw_upgrade", WIDE }, [301] = { "psynch_mutexwait", WIDE },
	[302] = { "psynch_mutexdrop", WIDE }, [303] = { "psynch_cvbroad", WIDE },
	[304] = { "psynch_cvsignal", WIDE }, [305] = { "psynch_cvwait", WIDE },
	[306] = { "psynch_rw_rdlock", WIDE }, [307] = { "psynch_rw_wrlock", WIDE },
	[308] = { "psynch_rw_unlock", WIDE }, [309] = { "psynch_rw_unlock2", WIDE },
	[314] = { "aio_return", WIDE }, [316] = { "aio_cancel", FD }, [337] = { "sendfile", FD },
	[339] = { "fstat64", FD }, [343] = { "fstat64_extended", FD },
	[344] = { "getdirentries64", FD | WIDE }, [346] = { "fstatfs64", FD },
	[349] = { "__pthread_fchdir", FD }, [360] = { "bsdthread_create", WIDE },
	[363] = { "kevent", FD }, [369] = { "kevent64", FD }, [372] = { "thread_selfid", WIDE },
	[374] = { "kevent_qos", FD }, [388] = { "__mac_get_fd", FD },
	[389] = { "__mac_set_fd", FD }, [396] = { "read_nocancel", FD | WIDE },
	[397] = { "write_nocancel", FD | WIDE }, [398] = { "open_nocancel", OPENS },
	[399] = { "close_nocancel", CLOSES }, [401] = { "recvmsg_nocancel", FD },
	[402] = { "sendmsg_nocancel", FD }, [403] = { "recvfrom_nocancel", FD },
	[404] = { "accept_nocancel", FD }, [406] = { "fcntl_nocancel", FD },
	[408] = { "fsync_nocancel", FD }, [409] = { "connect_nocancel", FD },
	[411] = { "readv_nocancel", FD | WIDE }, [412] = { "writev_nocancel", FD | WIDE },
	[413] = { "sendto_nocancel", FD }, [414] = { "pread_nocancel", FD | WIDE },
	[415] = { "pwrite_nocancel", FD | WIDE }, [419] = { "msgrcv_nocancel", WIDE },
	[427] = { "fsgetpath", WIDE }, [428] = { "audit_session_self", WIDE },
	[430] = { "fileport_makeport", FD }, [441] = { "guarded_open_np", OPENS },
	[442] = { "guarded_close_np", CLOSES }, [444] = { "change_fdguard_np", FD },
	[447] = { "connectx", FD }, [448] = { "disconnectx", FD }, [449] = { "peeloff", FD },
	[461] = { "getattrlistbulk", FD }, [463] = { "openat", OPENS },
	[464] = { "openat_nocancel", OPENS }, [480] = { "recvmsg_x", FD | WIDE },
	[481] = { "sendmsg_x", FD | WIDE }, [482] = { "thread_selfusage", WIDE },
	[484] = { "guarded_open_dprotected_np", OPENS }, [485] = { "guarded_write_np", FD | WIDE },
	[486] = { "guarded_pwrite_np", FD | WIDE }, [487] = { "guarded_writev_np", FD | WIDE },
	[493] = { "grab_pgo_data", WIDE }, [496] = { "mach_eventlink_signal", WIDE },
	[497] = { "mach_eventlink_wait_until", WIDE },
	[498] = { "mach_eventlink_signal_wait_until", WIDE },
	[531] = { "__mach_bridge_remote_time", WIDE },
	[534] = { "memorystatus_available_memory", WIDE }, [540] = { "preadv", FD | WIDE },
	[541] = { "pwritev", FD | WIDE }, [542] = { "preadv_nocancel", FD | WIDE },
	[543] = { "pwritev_nocancel", FD | WIDE }, [551] = { "freadlink", FD },
};

static const char *const bsd[] = {
	[1] = "exit", [2] = "fork", [7] = "wait4", [9] = "link", [10] = "unlink", [12] = "chdir",
	[14] = "mknod", [15] = "chmod", [16] = "chown", [18] = "getfsstat", [20] = "getpid",
	[23] = "setuid", [24] = "getuid", [25] = "geteuid", [26] = "ptrace", [33] = "access",
	[34] = "chflags", [36] = "sync", [37] = "kill", [38] = "crossarch_trap", [39] = "getppid",
	[42] = "pipe", [43] = "getegid", [46] = "sigaction", [47] = "getgid", [48] = "sigprocmask",
	[49] = "getlogin", [50] = "setlogin", [51] = "acct", [52] = "sigpending",
	[53] = "sigaltstack", [55] = "reboot", [56] = "revoke", [57] = "symlink", [58] = "readlink",
	[59] = "execve", [60] = "umask", [61] = "chroot", [65] = "msync", [66] = "vfork",
	[67] = "oslog_coproc_reg", [68] = "oslog_coproc", [73] = "munmap", [74] = "mprotect",
	[75] = "madvise", [78] = "mincore", [79] = "getgroups", [80] = "setgroups",
	[81] = "getpgrp", [82] = "setpgid", [83] = "setitimer", [85] = "swapon", [86] = "getitimer",
	[89] = "getdtablesize", [93] = "select", [96] = "setpriority", [97] = "socket",
	[100] = "getpriority", [111] = "sigsuspend", [116] = "gettimeofday", [117] = "getrusage",
	[122] = "settimeofday", [126] = "setreuid", [127] = "setregid", [128] = "rename",
	[132] = "mkfifo", [135] = "socketpair", [136] = "mkdir", [137] = "rmdir", [138] = "utimes",
	[140] = "adjtime", [142] = "gethostuuid", [147] = "setsid", [151] = "getpgid",
	[152] = "setprivexec", [155] = "nfssvc", [157] = "statfs", [159] = "unmount",
	[161] = "getfh", [165] = "quotactl", [167] = "mount", [169] = "csops",
	[170] = "csops_audittoken", [173] = "waitid", [177] = "kdebug_typefilter",
	[179] = "kdebug_trace64", [180] = "kdebug_trace", [181] = "setgid", [182] = "setegid",
	[183] = "seteuid", [184] = "sigreturn", [185] = "panic_with_data",
	[186] = "thread_selfcounts", [188] = "stat", [190] = "lstat", [191] = "pathconf",
	[194] = "getrlimit", [195] = "setrlimit", [200] = "truncate", [202] = "sysctl",
	[203] = "mlock", [204] = "munlock", [205] = "undelete", [220] = "getattrlist",
	[221] = "setattrlist", [223] = "exchangedata", [225] = "searchfs", [226] = "delete",
	[227] = "copyfile", [230] = "poll", [236] = "setxattr", [238] = "removexattr",
	[242] = "fsctl", [243] = "initgroups", [244] = "posix_spawn", [248] = "fhopen",
	[250] = "minherit", [251] = "semsys", [252] = "msgsys", [253] = "shmsys", [254] = "semctl",
	[255] = "semget", [256] = "semop", [258] = "msgctl", [259] = "msgget", [260] = "msgsnd",
	[263] = "shmctl", [264] = "shmdt", [265] = "shmget", [266] = "shm_open",
	[267] = "shm_unlink", [269] = "sem_close", [270] = "sem_unlink", [271] = "sem_wait",
	[272] = "sem_trywait", [273] = "sem_post", [274] = "sysctlbyname", [278] = "umask_extended",
	[279] = "stat_extended", [280] = "lstat_extended", [282] = "chmod_extended",
	[284] = "access_extended", [285] = "settid", [286] = "gettid", [287] = "setsgroups",
	[288] = "getsgroups", [289] = "setwgroups", [290] = "getwgroups", [291] = "mkfifo_extended",
	[292] = "mkdir_extended", [293] = "identitysvc", [294] = "shared_region_check_np",
	[295] = "shared_region_map_np", [296] = "vm_pressure_monitor",
	[299] = "psynch_rw_downgrade", [310] = "getsid", [311] = "settid_with_pid",
	[312] = "psynch_cvclrprepost", [313] = "aio_fsync", [315] = "aio_suspend",
	[317] = "aio_error", [318] = "aio_read", [319] = "aio_write", [320] = "lio_listio",
	[322] = "iopolicysys", [323] = "process_policy", [324] = "mlockall", [325] = "munlockall",
	[327] = "issetugid", [328] = "__pthread_kill", [329] = "__pthread_sigmask",
	[330] = "__sigwait", [331] = "__disable_threadsignal", [332] = "__pthread_markcancel",
	[333] = "__pthread_canceled", [334] = "__semwait_signal", [336] = "proc_info",
	[338] = "stat64", [340] = "lstat64", [341] = "stat64_extended", [342] = "lstat64_extended",
	[345] = "statfs64", [347] = "getfsstat64", [348] = "__pthread_chdir", [350] = "audit",
	[351] = "auditon", [353] = "getauid", [354] = "setauid", [357] = "getaudit_addr",
	[358] = "setaudit_addr", [359] = "auditctl", [361] = "bsdthread_terminate",
	[362] = "kqueue", [364] = "lchown", [366] = "bsdthread_register", [367] = "workq_open",
	[368] = "workq_kernreturn", [370] = "__old_semwait_signal",
	[371] = "__old_semwait_signal_nocancel", [373] = "ledger", [375] = "kevent_id",
	[380] = "__mac_execve", [381] = "__mac_syscall", [382] = "__mac_get_file",
	[383] = "__mac_set_file", [384] = "__mac_get_link", [385] = "__mac_set_link",
	[386] = "__mac_get_proc", [387] = "__mac_set_proc", [390] = "__mac_get_pid",
	[394] = "pselect", [395] = "pselect_nocancel", [400] = "wait4_nocancel",
	[405] = "msync_nocancel", [407] = "select_nocancel", [410] = "sigsuspend_nocancel",
	[416] = "waitid_nocancel", [417] = "poll_nocancel", [418] = "msgsnd_nocancel",
	[420] = "sem_wait_nocancel", [421] = "aio_suspend_nocancel", [422] = "__sigwait_nocancel",
	[423] = "__semwait_signal_nocancel", [424] = "__mac_mount", [425] = "__mac_get_mount",
	[426] = "__mac_getfsstat", [429] = "audit_session_join", [431] = "fileport_makefd",
	[432] = "audit_session_port", [433] = "pid_suspend", [434] = "pid_resume",
	[435] = "pid_hibernate", [436] = "pid_shutdown_sockets",
	[438] = "shared_region_map_and_slide_np", [439] = "kas_info",
	[440] = "memorystatus_control", [443] = "guarded_kqueue_np", [445] = "usrctl",
	[446] = "proc_rlimit_control", [450] = "socket_delegate", [451] = "telemetry",
	[452] = "proc_uuid_policy", [453] = "memorystatus_get_level", [454] = "system_override",
	[455] = "vfs_purge", [456] = "sfi_ctl", [457] = "sfi_pidctl", [458] = "coalition",
	[459] = "coalition_info", [460] = "necp_match_policy", [462] = "clonefileat",
	[465] = "renameat", [466] = "faccessat", [467] = "fchmodat", [468] = "fchownat",
	[469] = "fstatat", [470] = "fstatat64", [471] = "linkat", [472] = "unlinkat",
	[473] = "readlinkat", [474] = "symlinkat", [475] = "mkdirat", [476] = "getattrlistat",
	[477] = "proc_trace_log", [478] = "bsdthread_ctl", [479] = "openbyid_np", [483] = "csrctl",
	[488] = "renameatx_np", [489] = "mremap_encrypted", [490] = "netagent_trigger",
	[491] = "stack_snapshot_with_config", [492] = "microstackshot", [494] = "persona",
	[499] = "work_interval_ctl", [500] = "getentropy", [501] = "necp_open",
	[502] = "necp_client_action", [503] = "__nexus_open", [504] = "__nexus_register",
	[505] = "__nexus_deregister", [506] = "__nexus_create", [507] = "__nexus_destroy",
	[508] = "__nexus_get_opt", [509] = "__nexus_set_opt", [510] = "__channel_open",
	[511] = "__channel_get_info", [512] = "__channel_sync", [513] = "__channel_get_opt",
	[514] = "__channel_set_opt", [515] = "ulock_wait", [516] = "ulock_wake",
	[517] = "fclonefileat", [518] = "fs_snapshot", [520] = "terminate_with_payload",
	[521] = "abort_with_payload", [522] = "necp_session_open", [523] = "necp_session_action",
	[524] = "setattrlistat", [525] = "net_qos_guideline", [526] = "fmount",
	[527] = "ntp_adjtime", [528] = "ntp_gettime", [529] = "os_fault_with_payload",
	[530] = "kqueue_workloop_ctl", [532] = "coalition_ledger", [533] = "log_data",
	[535] = "objc_bp_assist_cfg_np", [536] = "shared_region_map_and_slide_2_np",
	[537] = "pivot_root", [538] = "task_inspect_for_pid", [539] = "task_read_for_pid",
	[544] = "ulock_wait2", [545] = "proc_info_extended_id", [546] = "tracker_action",
	[547] = "debug_syscall_reject", [548] = "debug_syscall_reject_config", [549] = "graftdmg",
	[550] = "map_with_linking_np", [552] = "record_system_event", [553] = "mkfifoat",
	[554] = "mknodat", [555] = "ungraftdmg", [556] = "coalition_policy_set",
	[557] = "coalition_policy_get",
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

unsigned syscall_traits(uint32_t debugid)
{
	uint32_t code = id_code(debugid);
	bool is_listed =
		id_subclass(debugid) == SUBCLASS_BSD_CALL && code < COUNT_OF(bsd_with_traits);
	return is_listed ? bsd_with_traits[code].traits : 0;
}

const char *syscall_name(uint32_t debugid)
{
	uint32_t subclass = id_subclass(debugid), code = id_code(debugid);
	if (syscall_traits(debugid))
		return bsd_with_traits[code].name;
	if (subclass == SUBCLASS_BSD_CALL && code < COUNT_OF(bsd))
		return bsd[code];
	return subclass == SUBCLASS_MACH_CALL && code < COUNT_OF(mach) ? mach[code] : NULL;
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

/* The first record has the id in one argument and text after it; later ones are all text. */
const struct joined_text *joiner_event(struct joiner *joiner, const struct event *event)
{
	struct joined_text *joined = map_remove(&joiner->unfinished, event->tid);
	bool is_path = id_event(event->id) == ID_LOOKUP;
	size_t arg = 0;
	if (event->id & FUNC_START) {
		arg = is_path ? 0 : 1;
		joined = joined ? joined : xmalloc(sizeof *joined);
		joined->id = event->args[arg++];
		joined->size = 0;
	}
	if (joined == NULL || joined->size + 8 * (4 - arg) >= sizeof joined->text) {
		free(joined);
		return NULL;
	}
	for (; arg < 4; arg++, joined->size += 8)
		put_le(joined->text + joined->size, 8, event->args[arg]);
	if (!(event->id & FUNC_END)) {
		if (joiner->unfinished.count == MAX_UNFINISHED_TEXTS)
			joiner_clear(joiner);
		map_put(&joiner->unfinished, event->tid, joined);
		return NULL;
	}
	/* A lookup that stops early pads its path with '>'. */
	size_t padded = joined->size = strnlen(joined->text, joined->size);
	while (is_path && joined->size && joined->text[joined->size - 1] == '>')
		joined->size--;
	joined->text[joined->size] = '\0';
	joined->stopped_early = joined->size < padded;
	free(joiner->done);
	return joiner->done = joined;
}

void joiner_clear(struct joiner *joiner)
{
	map_clear(&joiner->unfinished, free);
	free(joiner->done);
	joiner->done = NULL;
}
