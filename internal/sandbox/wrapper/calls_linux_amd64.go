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
