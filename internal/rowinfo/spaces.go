package rowinfo

// The ids of system spaces.
const (
	SpaceSpace    = 280
	SpaceIndex    = 288
	SpaceTruncate = 330
)

// IsSystemSpace reports whether id is in the range that Tarantool keeps for itself.
func IsSystemSpace(id uint64) bool { return id >= 256 && id < 512 }
