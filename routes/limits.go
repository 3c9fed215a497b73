package routes

// Decode applies these too, so every member of a room must agree on them:
// changing one changes which membership logs are valid.
const (
	maxRows         = 1024
	maxPrefixBytes  = 512 // the longest key; nothing longer could match
	maxAuthors      = 16  // in one row
	maxEncodedBytes = 256 << 10
)

const (
	// maxFileBytes leaves room for the TOML of any table within the limits above.
	maxFileBytes = 1 << 20
	// maxProblems keeps the answer to a file of rubbish smaller than the file.
	maxProblems = 1000
	// maxQuotedBytes is how much of a user's text a message repeats.
	maxQuotedBytes = 80
)
