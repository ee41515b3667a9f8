// Package team groups what lets many machines share one record. It runs in clawrund, as daemon-side verbs or in the daemon, and never in a thin client.
//
//	bucket     an S3-compatible bucket, or a directory
//	devicekey  the key with which a machine signs: a file, ssh-agent or a TPM
//	chain      one machine's signed records: writing, reading and verifying them
//	syncer     sends this machine's records
//	fleet      reads every machine's records, through a cache
//	fsck       checks a whole bucket, with what this machine knows and trusts
//	remote     approvals and delegations for another machine
//	spans      operations as OpenTelemetry spans
package team
