package wrapper

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

func legacyMetadataCalls() []metadataCall { return nil }

func obsoleteTimeCalls() []uint32 { return nil }

func legacyFileCalls() []fileCall { return nil }
