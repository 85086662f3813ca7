package rowinfo

// The ids of system spaces.
const (
	SpaceDeferredDelete = 257
	SpaceSchema         = 272
	SpaceCollation      = 276
	SpaceSpace          = 280
	SpaceSequence       = 284
	SpaceSequenceData   = 285
	SpaceIndex          = 288
	SpaceFunc           = 296
	SpaceUser           = 304
	SpaceUserView       = 305
	SpacePriv           = 312
	SpaceCluster        = 320
	SpaceTrigger        = 328
	SpaceTruncate       = 330
	SpaceSpaceSequence  = 340
	SpaceForeignKey     = 356
	SpaceCheck          = 364
	SpaceFuncIndex      = 372
	SpaceGCConsumers    = 388
	SpaceRecoveryPoint  = 396
)

// FirstUserSpace is the lowest id above those of system spaces.
const FirstUserSpace = 512

// IsSystemSpace reports whether id is in the range that Tarantool keeps for itself.
func IsSystemSpace(id uint64) bool { return id >= 256 && id < FirstUserSpace }
