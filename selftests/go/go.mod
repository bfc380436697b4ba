// SPDX-License-Identifier: GPL-2.0-only
module workload

go 1.19
