/* heddle attach */
#pragma once

int attach_main(int argc, char **argv);
