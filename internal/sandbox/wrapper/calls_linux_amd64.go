package wrapper

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

func legacyMetadataCalls() []metadataCall {
	return []metadataCall{
		{number: unix.SYS_CHMOD, change: changeMode, path: true},
		{number: unix.SYS_CHOWN, change: changeOwner, path: true},
		{number: unix.SYS_LCHOWN, change: changeOwner, path: true, noFollow: true},
	}
}

// C libraries have replaced these with utimensat.
func obsoleteTimeCalls() []uint32 {
	return []uint32{unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}
}

func legacyFileCalls() []fileCall {
	one, two := []pathArg{{-1, 0}}, []pathArg{{-1, 0}, {-1, 1}}
	return []fileCall{
		{number: unix.SYS_OPEN, action: openFile, paths: one, flags: 1, value: 2},
		{number: unix.SYS_CREAT, action: openFile, paths: one, implied: unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC, value: 1},
		{number: unix.SYS_MKDIR, action: makeFolder, paths: one, value: 1},
		{number: unix.SYS_MKNOD, action: makeNode, paths: one, value: 1},
		{number: unix.SYS_SYMLINK, action: makeSymlink, paths: two[1:]},
		{number: unix.SYS_LINK, action: makeLink, paths: two},
		{number: unix.SYS_UNLINK, action: remove, paths: one},
		{number: unix.SYS_RMDIR, action: remove, paths: one, implied: unix.AT_REMOVEDIR},
		{number: unix.SYS_RENAME, action: rename, paths: two},
	}
}
