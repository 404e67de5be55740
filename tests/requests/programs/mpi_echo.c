/* usage: mpi_echo COUNT
 * Two ranks bounce COUNT messages. Each prints how many it sent and received. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int rank, sent = 0, received = 0;
    char message[100] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (long turn = 0; turn < 2 * strtol(argv[1], NULL, 10); turn++) {
        if (turn % 2 == rank)
            sent += MPI_Send(message, sizeof message, MPI_CHAR, !rank, 0, MPI_COMM_WORLD) == 0;
        else
            received += MPI_Recv(message, sizeof message, MPI_CHAR, !rank, 0, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE) == 0;
    }
    printf("MPI_Send %d\nMPI_Recv %d\n", sent, received);
    return MPI_Finalize();
}
