// What a plan says of each tensor, against the reference's flags. These throw where it is wrong.
#pragma once

#include "tests/properties/program.h"

namespace mullion::test {

void check_valid_regions(const Program& program);
void check_required_boxes(const Program& program);

}  // namespace mullion::test
