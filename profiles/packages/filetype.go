package packages

import "reflect"

// FileType returns the struct into which a package's manifest is decoded, for tools that describe the format.
func FileType() reflect.Type { return reflect.TypeFor[manifest]() }
